/* The result of a task, as a client gets it. The worker writes it. */
#pragma once

#include "libcontainer-c/session/pool.h"

void report_for_http(FILE *out, struct task_result *result);

/* tool_result.c. Each makes the result of a call of the tool. */
void report_for_mcp(FILE *out, struct task_result *result);
struct bytes tool_failure(struct arena *arena, const char *message);

MUST_CHECK bool artifact_read(struct arena *arena, const struct task_result *result,
                              const struct hashed_file *artifact, struct bytes *content, struct error *err);

/* UTF-8 without a NUL, which is what a request's "text" can carry too. */
bool is_text(struct bytes content);
const char *base64_of(struct arena *arena, struct bytes content);
