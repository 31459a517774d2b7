/* `run_code`, the one tool of `mcp`: how it is described, and what task a call of it comes to. */
#pragma once

#include "cmd/service/service.h"

#define TOOL_NAME "run_code"

/* Fails if the base has none of the languages. */
MUST_CHECK bool tool_check(const struct base *base, struct error *err);

/* As an item of an array. */
void tool_describe(const struct profile *profile, const struct base *base, struct json_writer *writer);

/* `arguments` may be NULL. */
MUST_CHECK bool tool_read_call(struct arena *arena, const struct base *base, const struct json *arguments,
                               struct task *task, struct error *err);

/* Copies a value that was parsed. */
void json_put_tree(struct json_writer *writer, const char *key, const struct json *value);
