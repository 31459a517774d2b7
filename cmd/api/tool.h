/* `run_code`, the one tool of `mcp`: how it is described, and what task a call of it comes to. */
#pragma once

#include "libcontainer-c/protocol/service.h"
#include "libcontainer-c/protocol/task.h"

#define TOOL_NAME "run_code"

/* Writes the tool as an item of an array. */
void tool_describe(const struct tool_facts *facts, struct json_writer *writer);

/* `arguments` may be NULL. */
MUST_CHECK bool tool_read_call(struct arena *arena, const struct tool_facts *facts,
                               const struct json *arguments, struct task *task, struct error *err);

/* The result of a call in which nothing ran. The warden writes every other result. */
struct bytes tool_failure(struct arena *arena, const char *message);

/* Copies a value that was parsed. */
void json_put_tree(struct json_writer *writer, const char *key, const struct json *value);
