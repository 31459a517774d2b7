/* The terms that a container was created under: its plan and its profile. They are saved, so that `exec`
 * and `update` need neither the bundle nor the policy file. */
#pragma once

#include "spec/plan.h"

struct terms {
    struct plan plan;
    struct profile profile;
};

/* The container's own arguments are left out: nothing needs them again, and they may hold secrets. */
struct bytes terms_encode(struct arena *arena, const struct plan *plan, const struct profile *profile);
MUST_CHECK bool terms_parse(struct arena *arena, const char *name, struct bytes text, struct terms *terms,
                            struct error *err);
