/* Applies a profile to a config, and yields either a plan with a list of the changes made, or a refusal.
 * `enforce` is a pure function: it reads its arguments and makes no system call. */
#pragma once

#include "spec/facts.h"
#include "spec/plan.h"

/* One change that `enforce` made to the bundle. Decisions go into the audit log, so they never quote the
 * value of an environment variable or an argument, which could be a secret. */
struct decision {
    const char *action;  /* "dropped" */
    const char *subject; /* "env AWS_SECRET_ACCESS_KEY" */
    const char *key;     /* the policy key that caused the change */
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

/* Fails if the profile refuses the bundle, in which case `verdict->refusal` says why, or if the bundle could
 * not run under any profile. The input is a plan and not a config, so that an exec or an update can put the
 * container's saved plan through the rules again. */
MUST_CHECK bool enforce(struct arena *arena, enum occasion occasion, const struct plan *asked,
                        const struct profile *profile, const struct facts *facts, struct verdict *verdict,
                        struct error *err);

/* Checks that runcage can honour the profile at all. `enforce` begins with the same check. */
MUST_CHECK bool enforce_check_profile(struct arena *arena, const struct profile *profile,
                                      struct verdict *verdict, struct error *err);
