/* The sandbox that one of runcage's own programs puts around itself before it reads a stranger's bytes. It
 * then runs as nobody, with no capability, no network and an empty root, so it can use only the descriptors
 * that it has or is given. It dies with its parent. */
#pragma once

#include "base/error.h"

#include <seccomp.h>

/* The call is allowed if its argument of that index, under `mask`, equals `value`. With no mask it always is.
 */
struct allowed_call {
    int number; /* SCMP_SYS(name); libseccomp leaves out those that an architecture lacks */
    unsigned argument;
    uint64_t mask, value;
};

struct confinement {
    /* Beyond those for memory, the time, reading, writing, polling and exiting, which are always allowed. */
    const struct allowed_call *calls;
    size_t call_count;
    uint64_t descriptors;  /* how many may be open; confine() lowers it to the hard limit */
    uint64_t memory_bytes; /* of address space */
    bool landlock;         /* where the kernel has it, Landlock denies every file as well */
};

MUST_CHECK bool confine(struct confinement *confinement, struct error *err);
