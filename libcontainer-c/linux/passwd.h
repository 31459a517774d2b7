/* An image's /etc/passwd, read as the untrusted text that it is, and never through NSS. */
#pragma once

#include "base/arena.h"

/* The user's home directory, or NULL if the file is missing, odd, over-large or has no such user. */
const char *passwd_home(struct arena *arena, int root, const char *path, uint32_t uid);
