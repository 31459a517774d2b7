/* Runs a bundle's OCI hooks, and the operator's `onEnd` hook. */
#pragma once

#include "spec/config.h"
#include "spec/state.h"

/* What a hook that names no timeout gets once its container has ended. */
enum { LATE_HOOK_SECONDS = 20 };

/* Runs the hooks of one point in order, each with the state on its standard input, and stops at the
 * first that fails. A hook that names no environment gets `default_env`. They work in the bundle. */
MUST_CHECK bool hooks_run(const struct hooks *hooks, enum hook_point point, const struct state *state,
                          char *const *default_env, struct error *err);

/* What a hook's own process does before its program is executed, for the hooks that init runs. */
struct hook_entry {
    int directory;                                           /* to work in; -1 for init's own */
    bool (*confine)(const void *context, struct error *err); /* may be NULL */
    const void *context;
};

MUST_CHECK bool hooks_run_inside(const struct hooks *hooks, enum hook_point point, const struct state *state,
                                 char *const *default_env, const struct hook_entry *entry, struct error *err);

enum { ON_END_SECONDS = 30 };

/* Runs the operator's `onEnd` program, with the receipt on its standard input and only PATH for an
 * environment. */
MUST_CHECK bool hooks_run_on_end(const char *program, struct bytes receipt, struct error *err);
