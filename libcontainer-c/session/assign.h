/* Gives a pooled sandbox its one task, up to where it can be started. */
#pragma once

#include "libcontainer-c/sandbox/sandbox.h"
#include "libcontainer-c/session/pool.h"

struct pooled_sandbox {
    struct process init; /* first, so that a step can get from the process to the rest */
    struct sandbox sandbox;
    struct once_options once;
    struct create_options options;
    int stdio[3]; /* files in memory */
    enum { POOLED_WAITING, POOLED_ENDED, POOLED_GONE } phase;

    /* From assignment on. */
    const struct task *task;
    struct plan plan;
};

/* Puts the task through `enforce` and reads the secrets afresh. TASK_ENDED means that it may go on, and that
 * a new plan, the task's, is in force. */
enum task_fate assign_admit(struct pooled_sandbox *pooled, const struct task *task, struct error *err);

/* Brings the sandbox in line with that plan. From here on a receipt is owed. */
MUST_CHECK bool assign_apply(struct pooled_sandbox *pooled, struct error *err);
