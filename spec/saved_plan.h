/* The plan and the profile that a container was created under. They are saved, so that `exec`
 * and `update` need neither the bundle nor the policy file. */
#pragma once

#include "spec/plan.h"

struct saved_plan {
    struct plan plan;
    struct profile profile;
};

/* The container's own arguments are left out: nothing needs them again, and they may hold secrets. */
struct bytes saved_plan_encode(struct arena *arena, const struct plan *plan, const struct profile *profile);
MUST_CHECK bool saved_plan_parse(struct arena *arena, const char *name, struct bytes text,
                                 struct saved_plan *saved_plan, struct error *err);
