/* Reads an image's /etc/passwd as untrusted text. NSS is never used, because it would load the image's
 * libraries into the runtime. */
#pragma once

#include "base/arena.h"

#include <stdint.h>

enum { MAX_PASSWD_BYTES = 4 << 20 };

/* The fields of a line, of a passwd file and of a group file. */
enum passwd_field {
    FIELD_NAME = 0,
    FIELD_ID = 2,
    FIELD_GID = 3,
    FIELD_MEMBERS = 3,
    FIELD_HOME = 5,
    PASSWD_FIELDS
};

struct passwd_line {
    char *fields[PASSWD_FIELDS]; /* they point into the text; those that the line lacks are NULL */
    uint64_t id;
};

/* Splits the next line that has a number in FIELD_ID, and moves `*text` past it. Returns false at the end. */
bool passwd_next(char **text, struct passwd_line *line);

/* Returns the user's home directory, or NULL if the file is missing, is not a regular file, is too large, or
 * has no such user. */
const char *passwd_home(struct arena *arena, int root, const char *path, uint32_t uid);
