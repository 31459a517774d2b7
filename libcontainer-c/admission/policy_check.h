/* Everything that is wrong or doubtful in a policy file, found without starting anything. */
#pragma once

#include "libcontainer-c/state/runtime.h"

struct policy_report {
    const char *path; /* NULL if only the built-in profiles apply */
    string_list errors, warnings;
};

/* With `draft` NULL, it checks the policy in force. It fails only if there is no text to check. */
MUST_CHECK bool policy_check(struct arena *arena, const struct runtime *runtime, const char *draft,
                             struct policy_report *report, struct error *err);
