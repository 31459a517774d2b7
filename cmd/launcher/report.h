/* The result of a task, as a client gets it. The warden writes it, and the api program passes it on. */
#pragma once

#include "libcontainer-c/session/pool.h"

void report_for_http(FILE *out, struct task_result *result);

/* tool_result.c. The result of a call of the tool, for a task that ran. */
void report_for_mcp(FILE *out, const struct task_result *result);

/* Whether the content is UTF-8 without a NUL, which is what a request's "text" can carry too. */
bool is_text(struct bytes content);
const char *base64_of(struct arena *arena, struct bytes content);
