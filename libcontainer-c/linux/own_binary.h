/* Keeps the runtime's binary out of a container's reach. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* A container can make the runtime execute /proc/self/exe, and then overwrite the host's binary through it
 * (CVE-2019-5736). This returns only once the program runs from a file that cannot be changed. To get there
 * it may re-execute the program with `argv`. */
MUST_CHECK bool own_binary_protect(char *const *argv, struct error *err);

/* Returns the path of a helper program, or NULL. Helpers are in libexec/runcage, either beside the binary or
 * beside the binary's directory. A helper finds the others in its own directory. */
const char *own_helper_path(struct arena *arena, const char *name, struct error *err);

/* Opens a helper program for fexecve, as a file that cannot be changed. Returns -1 on failure. */
int own_helper_open_protected(const char *name, struct error *err);
