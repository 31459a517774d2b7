/* The result of a task, as a client gets it. The warden writes it, and the api program passes it on. */
#pragma once

#include "libcontainer-c/session/pool.h"

void report_for_http(FILE *out, struct task_result *result);

/* tool_result.c. The result of a call of the tool, for a task that ran, as protocol/mcp.h describes it.
 * `artifacts` is the directory of --artifacts, or NULL. */
void report_for_mcp(FILE *out, const struct task_result *result, const char *artifacts);
