/* Where the runtime keeps things, and the policy that it runs under. */
#pragma once

#include "spec/policy.h"

/* The global flags. Whatever is NULL has its default. */
struct runtime {
    const char *root;
    const char *policy;
    const char *profile;
    bool systemd_cgroup;
};

const char *runtime_root(struct arena *arena, const struct runtime *runtime);
const char *runtime_cache(struct arena *arena);
const char *runtime_audit_log(struct arena *arena, const struct policy *policy);

MUST_CHECK bool runtime_load_policy(struct arena *arena, const struct runtime *runtime, struct policy *policy,
                                    struct error *err);
