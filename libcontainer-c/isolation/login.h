/* Finds a request's or an image's user in the sandbox's own /etc/passwd and /etc/group, which the workload
 * may have written. */
#pragma once

#include "libcontainer-c/isolation/setup.h"

struct login {
    struct user user;
    const char *name, *home;
};

/* `given` is a name or a number, perhaps with ":GROUP", or NULL for root with no further groups. A number
 * need not be listed: its group is then the same number, and its home is "/". Fails with ERROR_NO_USER. */
MUST_CHECK bool user_find(const struct setup *setup, const char *given, struct login *login,
                          struct error *err);
