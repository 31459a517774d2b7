/* A task: read from a client's JSON, which is hostile, and packed for a worker. */
#pragma once

#include "libcontainer-c/session/pool.h"

/* Fails on a member of `object` that is not among `known`, which ends with NULL. */
MUST_CHECK bool check_members(const struct json *object, const char *const *known, struct error *err);

/* Each leaves the task alone if `value` is absent or null. */
MUST_CHECK bool task_read_input(const struct json *value, struct task *task, struct error *err);
MUST_CHECK bool task_read_files(struct arena *arena, const struct json *value, struct task *task,
                                struct error *err);

/* The body of a POST to /v1/executions. `*base` stays as it is if that names none. */
MUST_CHECK bool task_read(struct arena *arena, struct bytes body, struct task *task, const char **base,
                          struct error *err);

/* task_pack.c. The principal is no part of it. */
struct bytes task_pack(struct arena *arena, const struct task *task);
MUST_CHECK bool task_unpack(struct arena *arena, struct bytes packed, struct task *task, struct error *err);
