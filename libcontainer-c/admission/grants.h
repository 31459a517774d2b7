/* The secrets and files that the operator gives a workload. They are added to the plan after `enforce`, and
 * are never saved to disk with it. */
#pragma once

#include "libcontainer-c/backend/backend.h"

#define SECRETS_PLACE "/run/secrets"

/* Reads the profile's secrets into the plan. Secrets that the workload gets as files still have to be passed
 * to plan_supply. */
MUST_CHECK bool secrets_read(struct arena *arena, const struct profile *profile, struct sandbox_plan *plan,
                             struct error *err);
struct supplied_files secret_files(struct arena *arena, const struct sandbox_plan *plan);

/* Adds a read-only mount that holds the files, unless there are none. */
void plan_supply(struct arena *arena, struct sandbox_plan *plan, const char *place,
                 struct supplied_files files);

/* Adds an empty read-only mount, which the warden fills later through a writable clone. */
void plan_supply_later(struct arena *arena, struct sandbox_plan *plan, const char *place);
