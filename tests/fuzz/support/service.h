/* The front of `serve` and `mcp`, with its real queue, and with no worker or sandbox behind it. A job's task
 * is checked, and is answered with its hash. */
#pragma once

#include "cmd/service/service.h"
#include "tests/fuzz/support/fuzz.h"

/* It has one base, with a shell in it. */
void service_begin(struct arena *arena, struct service *service);

/* Ends the jobs that have their turn, and those that then get one. False if there was none. */
bool service_answer_jobs(struct service *service);

/* Once the clients have gone, nothing of theirs may be left. */
void service_finish(struct service *service);
