/* What the operator gives a workload. It joins the plan after `enforce`, and is never saved with it. */
#pragma once

#include "libcontainer-c/backend/backend.h"

#define SECRETS_PLACE "/run/secrets"

/* Reads the profile's secrets into the plan. Those that are files still have to be supplied. */
MUST_CHECK bool secrets_read(struct arena *arena, const struct profile *profile, struct sandbox_plan *plan,
                             struct error *err);
struct supplied_files secret_files(struct arena *arena, const struct sandbox_plan *plan);

/* Adds a read-only mount that holds the files, unless there are none. */
void plan_supply(struct arena *arena, struct sandbox_plan *plan, const char *place,
                 struct supplied_files files);

/* Adds an empty one, which the warden fills through one of the sandbox's writable mounts. */
void plan_supply_later(struct arena *arena, struct sandbox_plan *plan, const char *place);
