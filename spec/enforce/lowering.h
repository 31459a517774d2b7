/* Limits that the caller asked for and does not get. The engine goes on showing what was asked, so `create`
 * says what it lowered, and `update` refuses. */
#pragma once

#include "spec/enforce/rules.h"

/* After the other rules of `create`. `asked` is the config as it was before them. */
void note_lowered_limits(struct enforcement *e, const struct config *asked);

/* Before an update's limits are clamped. */
MUST_CHECK bool check_update_within_profile(struct enforcement *e);
