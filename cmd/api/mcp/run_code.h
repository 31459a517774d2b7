/* `run_code`, the one tool of plain `mcp`: how it is described, and what task a call of it comes to. */
#pragma once

#include "cmd/api/mcp/calls.h"

#define RUN_CODE "run_code"

/* Writes the tool as an item of an array. */
void run_code_describe(const struct tool_facts *facts, struct json_writer *writer);

/* `arguments` may be NULL. After a failure, the caller answers the request. */
MUST_CHECK bool run_code_call(struct calls *calls, const struct asker *asker, const struct json *arguments,
                              struct error *err);

/* Takes what the launcher says about a call, and perhaps the file that came with it. */
void run_code_hear(struct calls *calls, struct api_answer *answer, int *file);
