/* Where the agent hands over to the operations of protocol/operation.h, which are in operations/. */
#pragma once

#include "base/arena.h"

#include <stdint.h>

/* Whom an operation works for. */
struct operation_user {
    uint32_t uid, gid;
    const char *home;
    const char *directory; /* the request's working directory, which need not exist */
};

/* Runs in place of a program, in a child that is confined as a command is, and returns its exit status. The
 * child is the sandbox's root, is in "/", and has only its standard I/O open. */
int operation_main(struct arena *arena, string_list words, const struct operation_user *user);
