/* Reads a task from a client's JSON. */
#pragma once

#include "libcontainer-c/protocol/task.h"

/* Fails on a member of `object` that is not among `known`, which ends with NULL. */
MUST_CHECK bool check_members(const struct json *object, const char *const *known, struct error *err);

/* Reads "stdin" and "files", which a POST and a call of the MCP tool have in common. */
MUST_CHECK bool task_read_inputs(struct arena *arena, const struct json *request, struct task *task,
                                 struct error *err);

/* Reads the body of a POST to /v1/executions. `*base` becomes an index into `bases`. */
MUST_CHECK bool task_read(struct arena *arena, struct bytes body, string_list bases, struct task *task,
                          uint32_t *base, struct error *err);
