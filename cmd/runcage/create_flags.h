/* The flags that `create` and `run` share, some with `exec`. */
#pragma once

#include "cmd/runcage/verb.h"

struct create_flags {
    struct create_options options;
    const char *preserve_fds;
    bool no_subreaper;
};

#define IO_FLAGS(type)                                                                                      \
    FLAG(type, "console-socket", NULL, "PATH", "a Unix socket that is sent the terminal's master",          \
         options.io.console_socket),                                                                        \
        FLAG(type, "pidfd-socket", NULL, "PATH", "a Unix socket that is sent a pidfd of the process",       \
             options.io.pidfd_socket),                                                                      \
        FLAG(type, "pid-file", NULL, "FILE", "where to write the pid of the process", options.io.pid_file), \
        FLAG(type, "preserve-fds", NULL, "N", "pass N more descriptors (refused under enforcement)",        \
             preserve_fds)

#define CREATE_FLAG(...) FLAG(struct create_flags, __VA_ARGS__)

#define SHARED_CREATE_FLAGS                                                                      \
    CREATE_FLAG("bundle", "b", "DIR", "the bundle's directory (default: the working directory)", \
                options.bundle),                                                                 \
        IO_FLAGS(struct create_flags),                                                           \
        CREATE_FLAG("no-pivot", NULL, NULL, "do not use pivot_root (refused under enforcement)", \
                    options.request.no_pivot),                                                   \
        CREATE_FLAG("no-new-keyring", NULL, NULL,                                                \
                    "keep the caller's session keyring (refused under enforcement)",             \
                    options.request.no_new_keyring)

/* Parses the value of --preserve-fds into `*count`. Checks that `before` + `*count` descriptors are open,
 * straight after stderr. */
MUST_CHECK bool preserved_fds_from(const char *text, unsigned before, unsigned *count, struct error *err);

const char *notify_socket_from_environment(void);
MUST_CHECK bool create_options_from(const struct call *call, struct create_options *options,
                                    struct error *err);
