/* Everything that is wrong or doubtful in a policy file, found without starting anything. */
#pragma once

#include "libcontainer-c/state/runtime.h"

struct policy_report {
    const char *path; /* NULL if only the built-in profiles apply */
    string_list errors, warnings;
};

/* Checks the file `draft`, or the policy in force if that is NULL. Problems go into the report: the call
 * fails only if the file cannot be read. */
MUST_CHECK bool policy_check(struct arena *arena, const struct runtime *runtime, const char *draft,
                             struct policy_report *report, struct error *err);
