/* Gives a pooled sandbox its one task, up to where it can be started. */
#pragma once

#include "libcontainer-c/sandbox/sandbox.h"
#include "libcontainer-c/session/pool.h"

struct pooled_sandbox {
    struct process init; /* first, so that a step can get from the process to the rest */
    struct sandbox sandbox;
    struct once_options once;
    struct create_options options;
    int stdio[3]; /* the workload's stdin, stdout and stderr, as files in memory */
    enum { POOLED_WAITING, POOLED_ENDED, POOLED_GONE } phase;

    /* `task` and `plan` are set once a task is assigned. */
    const struct task *task;
    struct plan plan;
};

/* Puts the task through `enforce` and reads the secrets afresh. TASK_ENDED means here that the task may go
 * on, and that a new plan, the task's, is in force. */
enum task_fate assign_admit(struct pooled_sandbox *pooled, const struct task *task, struct error *err);

/* Brings the sandbox in line with the plan that assign_admit made. From here on a receipt is owed. */
MUST_CHECK bool assign_apply(struct pooled_sandbox *pooled, struct error *err);
