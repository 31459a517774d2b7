/* What is still running when a sandbox's only command has ended. A shell does not wait for the `tee` in
 * `exec > >(tee log)`, and outside a sandbox that finishes by itself, so it must not be killed half way. A
 * server that was started in the background never finishes. So they are waited for while any is at work. */
#pragma once

#include "base/compiler.h"

enum { LEFTOVERS_INTERVAL_MS = 2 };

struct leftovers {
    int proc;            /* the sandbox's /proc */
    uint32_t own_user;   /* whose processes are runcage's, as pid 1 is; UINT32_MAX for none */
    int output, errors;  /* the workload's */
    unsigned idle_looks; /* in a row */
};

/* To be called at that interval until it is true. Those that are left then are named on stderr. A process
 * that sleeps may still have work to do, so unless all of them are servers, a wait status of 0 becomes a
 * failure. */
bool leftovers_are_done(struct leftovers *leftovers, int *status);
