/* Lays a profile over a config. A pure function: it reads its arguments and touches nothing else. */
#pragma once

#include "spec/facts.h"
#include "spec/plan.h"

/* One change to the bundle. Nothing in it is an environment value or an argument. */
struct decision {
    const char *action;  /* "dropped" */
    const char *subject; /* "env AWS_SECRET_ACCESS_KEY" */
    const char *key;     /* the policy key that governs it */
    const char *detail;  /* may be NULL */
};

typedef LIST(struct decision) decision_list;

extern const struct schema decisions_schema;

struct refusal {
    const char *reason; /* NULL if the bundle was not refused */
    const char *key;
    bool of_update;
};

struct verdict {
    struct plan plan;
    decision_list decisions;
    struct refusal refusal;
};

enum occasion {
    AT_CREATE,
    AT_EXEC,   /* `asked` is the container's plan with the new process in it */
    AT_UPDATE, /* `asked` is the container's plan with the new limits in it */
};

/* Fails if the profile refuses the bundle, which sets `verdict->refusal`, or if no profile could run it.
 * It takes a plan and not a config, so that its result can be put through it again. */
MUST_CHECK bool enforce(struct arena *arena, enum occasion occasion, const struct plan *asked,
                        const struct profile *profile, const struct facts *facts, struct verdict *verdict,
                        struct error *err);

/* The part of that which needs no bundle: whether this release can honour the profile at all. */
MUST_CHECK bool enforce_check_profile(struct arena *arena, const struct profile *profile,
                                      struct verdict *verdict, struct error *err);
