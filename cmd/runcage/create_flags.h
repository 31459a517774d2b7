/* The flags that `create` and `run` share. */
#pragma once

#include "cmd/runcage/verb.h"

struct create_flags {
    struct create_options options;
    const char *preserve_fds;
    bool detach;
    bool no_subreaper;
};

#define CREATE_FLAG(name, alias, placeholder, help, member)                   \
    {                                                                         \
        name, alias, placeholder, help, offsetof(struct create_flags, member) \
    }

#define SHARED_CREATE_FLAGS                                                                                 \
    CREATE_FLAG("bundle", "b", "DIR", "the bundle's folder (default: the working folder)", options.bundle), \
        CREATE_FLAG("console-socket", NULL, "PATH", "a Unix socket that is sent the terminal's master",     \
                    options.console_socket),                                                                \
        CREATE_FLAG("pid-file", NULL, "FILE", "where to write the pid of the container's init",             \
                    options.pid_file),                                                                      \
        CREATE_FLAG("no-pivot", NULL, NULL, "do not use pivot_root (refused under enforcement)",            \
                    options.request.no_pivot),                                                              \
        CREATE_FLAG("no-new-keyring", NULL, NULL,                                                           \
                    "keep the caller's session keyring (refused under enforcement)",                        \
                    options.request.no_new_keyring),                                                        \
        CREATE_FLAG("preserve-fds", NULL, "N", "pass N more descriptors (refused under enforcement)",       \
                    preserve_fds)

MUST_CHECK bool create_options_from(const struct call *call, struct create_options *options,
                                    struct error *err);
