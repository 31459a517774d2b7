/* Reads an image's /etc/passwd as untrusted text. NSS is never used, because it would load the image's
 * libraries into the runtime. */
#pragma once

#include "base/arena.h"

/* Returns the user's home directory, or NULL if the file is missing, is not a regular file, is too large, or
 * has no such user. */
const char *passwd_home(struct arena *arena, int root, const char *path, uint32_t uid);

/* Likewise the name that has this number, in a passwd file or a group file. */
const char *passwd_name(struct arena *arena, int root, const char *path, uint32_t id);
