/* Finds the limits that the caller asked for and does not get. The engine goes on showing the requested
 * values, so `create` warns of what it lowered, and `update` refuses to go above the profile. */
#pragma once

#include "spec/enforce/rules.h"

/* Must run after the other rules of `create`. `asked` is the config as it was before those rules. */
void note_lowered_limits(struct enforcement *e, const struct config *asked);

/* Must run before the update's limits are clamped. */
MUST_CHECK bool check_update_within_profile(struct enforcement *e);
