/* Starts lasting sandboxes from snapshots: forks, rewinds, and the resumption of parked sandboxes, which are
 * kept as a snapshot together with their recipe. `tenant` is NULL for the operator's own sandboxes. */
#pragma once

#include "libcontainer-c/session/lasting.h"

/* Asks the sandbox's warden. Fails with the code ENOENT if there is no such sandbox. */
MUST_CHECK bool lasting_recipe(struct arena *arena, const struct runtime *runtime, const char *id,
                               struct sandbox_recipe *recipe, struct error *err);

/* Composes the options for a sandbox like the recipe's, on `snapshot`. `rules` must have chosen the recipe's
 * profile, and is narrowed as the recipe says. For a fork, the caller must first change or clear the name in
 * the recipe. */
MUST_CHECK bool lasting_compose(const struct sandbox_recipe *recipe, const char *snapshot,
                                enum descent descent, struct admission *rules,
                                struct lasting_options *options, struct error *err);

/* Does the same under the policy file that the recipe names, and creates the sandbox. */
MUST_CHECK bool lasting_revive(struct arena *arena, const struct runtime *runtime,
                               const struct sandbox_recipe *recipe, const char *snapshot,
                               enum descent descent, struct session_record *record, struct error *err);

/* Ends the sandbox's processes, and gives it the snapshot's files. If this fails, the sandbox either runs on
 * untouched or is parked with the files that it had. `stale` is as for lasting_list_stale. */
MUST_CHECK bool lasting_rewind(struct arena *arena, const struct runtime *runtime, const char *id,
                               const char *snapshot, string_list *stale, struct error *err);

/* The project's files that a sandbox on this snapshot cannot read, because they have changed on the host. */
MUST_CHECK bool lasting_list_stale(struct arena *arena, const char *tenant, const char *snapshot,
                                   string_list *stale, struct error *err);

/* Fails with the code ENOENT if the tenant has no such snapshot. */
MUST_CHECK bool lasting_remove_snapshot(const char *tenant, const char *name, struct error *err);

const char *parked_name(struct arena *arena, const char *id);

/* Fails with the code ENOENT if the tenant has no such parked sandbox. */
MUST_CHECK bool parked_read(struct arena *arena, const char *tenant, const char *id,
                            struct sandbox_recipe *recipe, struct error *err);

/* Adds the parked sandboxes to a list of live ones, and sorts it: those of `tenant`, or everyone's for NULL.
 */
MUST_CHECK bool parked_list(struct arena *arena, const char *tenant, session_record_list *records,
                            struct error *err);
