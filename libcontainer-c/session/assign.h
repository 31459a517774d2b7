/* Turns a spare into the execution of one task, up to where it can be started. */
#pragma once

#include "libcontainer-c/sandbox/lifecycle.h"
#include "libcontainer-c/session/pool.h"

/* Reads the secrets afresh and puts the task through `enforce`. TASK_ENDED means that it may go on, and that
 * the plan is now the task's. */
enum task_fate claim_judge(struct execution *execution, const struct task *task, struct error *err);

/* Brings the sandbox in line with that plan. From here on a receipt is owed. */
MUST_CHECK bool claim_bind(struct execution *execution, const struct task *task, struct error *err);
