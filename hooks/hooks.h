/* Runs a bundle's OCI hooks, and the operator's `onEnd` hook. */
#pragma once

#include "spec/config.h"
#include "spec/state.h"

/* How long a hook without a timeout of its own may run once its container has ended. Otherwise a stuck hook
 * would block the teardown for ever. */
enum { LATE_HOOK_SECONDS = 20 };

/* Runs the hooks of one point in order, in the bundle's directory, each with the state on its standard input.
 * Stops at the first failure, except at poststop. A hook that sets no environment gets `default_env`. */
MUST_CHECK bool hooks_run(const struct hooks *hooks, enum hook_point point, const struct state *state,
                          char *const *default_env, struct error *err);

/* For the hooks that init runs inside the container: how the hook's process is prepared before its program is
 * executed. */
struct hook_entry {
    int directory;                                           /* the working directory; -1 keeps init's */
    bool (*confine)(const void *context, struct error *err); /* may be NULL */
    const void *context;
};

MUST_CHECK bool hooks_run_inside(const struct hooks *hooks, enum hook_point point, const struct state *state,
                                 char *const *default_env, const struct hook_entry *entry, struct error *err);

enum { ON_END_SECONDS = 30 };

/* Runs the operator's `onEnd` program, with the receipt on its standard input and only PATH for an
 * environment. */
MUST_CHECK bool hooks_run_on_end(const char *program, struct bytes receipt, struct error *err);
