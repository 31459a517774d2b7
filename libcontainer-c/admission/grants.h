/* What the operator gives a workload. It joins the plan after `enforce`, and is never saved with it. */
#pragma once

#include "libcontainer-c/backend/backend.h"

/* Reads the profile's secrets into the plan. Those that are files still have to be supplied. */
MUST_CHECK bool secrets_read(struct arena *arena, const struct profile *profile, struct plan *plan,
                             struct error *err);
void secrets_supply(struct arena *arena, struct plan *plan);

/* Adds a read-only mount that holds the files, unless there are none. */
void plan_supply(struct arena *arena, struct plan *plan, const char *place, struct supplied_files files);
