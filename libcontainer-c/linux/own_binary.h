/* Keeps the runtime's binary out of a container's reach. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* A container can make the runtime execute itself, as /proc/self/exe, and then change that file.
 * So this returns only once the program runs from a file that cannot be changed. It may start it again. */
MUST_CHECK bool own_binary_protect(char *const *argv, struct error *err);

/* A program in libexec/runcage, which is beside the binary, beside its directory, or its directory; or NULL.
 */
const char *own_helper_path(struct arena *arena, const char *name, struct error *err);
