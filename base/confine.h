/* The sandbox that one of runcage's own programs puts around itself before it reads a stranger's bytes. It
 * then runs as nobody, with no capability, no network and an empty root, so it can use only the descriptors
 * that it has or is given. It dies with its parent. */
#pragma once

#include "base/file.h"

#include <seccomp.h>
#include <sys/types.h>

/* A system call that is allowed if its argument at index `argument`, under `mask`, equals `value`. With no
 * mask the call is always allowed. */
struct allowed_call {
    int number; /* SCMP_SYS(name); libseccomp leaves out those that an architecture lacks */
    unsigned argument;
    uint64_t mask, value;
};

struct given_file {
    const char *path; /* absolute */
    struct bytes content;
};

struct confinement {
    /* The system calls to allow. Those for memory, the time, reading, writing, polling and exiting are always
     * allowed, and need not be listed. */
    const struct allowed_call *calls;
    size_t call_count;
    uint64_t descriptors;  /* the limit on open descriptors; confine() lowers it to the hard limit */
    uint64_t memory_bytes; /* the limit on the address space */
    bool landlock;         /* where the kernel has it, Landlock denies every file as well */

    /* For a program that makes its own connections: it stays in the network, and has these files to read. */
    bool keeps_network;
    LIST(struct given_file) files;

    /* Directories in which it may read every file, whoever owns it; -1 stands for none. It keeps
     * CAP_DAC_READ_SEARCH for that, and Landlock makes an exception for them. */
    const int *readable;
    size_t readable_count;
};

MUST_CHECK bool confine(struct confinement *confinement, struct error *err);

/* Only the limits, the filter and the death with `parent`, for a program that has given itself a root and a
 * user, and has set no_new_privs. */
MUST_CHECK bool confine_in_place(struct confinement *confinement, pid_t parent, struct error *err);
