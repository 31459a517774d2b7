/* Decides when to stop waiting for the processes that outlive a sandbox's only command. A shell does not wait
 * for the `tee` in `exec > >(tee log)`, which must not be killed before it has written everything. But a
 * server that was started in the background never finishes. So these leftovers are waited for only while one
 * of them is working. */
#pragma once

#include "base/arena.h"

enum { LEFTOVERS_INTERVAL_MS = 2 };

struct leftovers {
    int proc;            /* the sandbox's /proc */
    uint32_t own_user;   /* this user's processes are runcage's own; UINT32_MAX for none */
    int output, errors;  /* the workload's stdout and stderr */
    unsigned idle_looks; /* how many calls in a row found no process working */
    bool had_work_left;  /* at the end: a job other than a server was asleep, and may have had more to do */
};

/* Call this every LEFTOVERS_INTERVAL_MS until it returns true. The processes that are left then are named on
 * stderr. */
bool leftovers_are_done(struct leftovers *leftovers);

/* The first value after `label` in the text of a /proc/PID/status, or "" if there is none. */
char *proc_status_field(struct arena *arena, const char *status, const char *label);
