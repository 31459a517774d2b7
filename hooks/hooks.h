/* Runs a bundle's OCI hooks. */
#pragma once

#include "spec/config.h"
#include "spec/state.h"

/* Runs the hooks of one point in order, each with the state on its standard input, and stops at the
 * first that fails. A hook that names no environment gets `default_env`. */
MUST_CHECK bool hooks_run(const struct hooks *hooks, enum hook_point point, const struct state *state,
                          char *const *default_env, struct error *err);
