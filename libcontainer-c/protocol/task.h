/* A task is what a client of the service asks to have run. */
#pragma once

#include "spec/plan.h"

/* Every member but `principal` comes from the client, who can only tighten the profile. */
struct task {
    string_list args, env;
    pair_list limits;            /* by short name: "memory" */
    struct supplied_files files; /* with their content, and each directory before what is in it */
    struct bytes input;
    const char *principal; /* the caller, as the launcher has identified it */
};

/* The api program builds a task with these, and task_unpack builds it with them again, so that a warden does
 * not depend on the api program's checks. The errors do not say where in a request the value stood. */
MUST_CHECK bool task_add_argument(struct arena *arena, struct task *task, const char *argument,
                                  struct error *err);
MUST_CHECK bool task_add_variable(struct arena *arena, struct task *task, struct pair variable,
                                  struct error *err);
MUST_CHECK bool task_add_limit(struct arena *arena, struct task *task, struct pair limit, struct error *err);

/* Also adds the directories above the file. */
MUST_CHECK bool task_add_file(struct arena *arena, struct task *task, const char *path, struct bytes content,
                              struct error *err);

/* Packing adds lengths and padding, so a task can be somewhat larger than the JSON that it came from. */
#define MAX_TASK_BYTES (2 * JSON_MAX_BYTES)

/* The principal is left out: the launcher alone says who the caller is. */
struct bytes task_pack(struct arena *arena, const struct task *task);
MUST_CHECK bool task_unpack(struct arena *arena, struct bytes packed, struct task *task, struct error *err);
