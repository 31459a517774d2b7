/* The one place where a process of the runtime gives up its privilege and takes the workload's
 * credentials. */
#pragma once

#include "spec/config.h"

/* Raises the hard limits that the process will need. That takes privilege on the host, so call this before
 * entering a user namespace. */
MUST_CHECK bool rlimits_make_room(const struct process_config *process, struct error *err);

/* Sets rlimits, the bounding set, groups, IDs and capabilities, in that order, because each step needs
 * privilege that a later one gives up. */
MUST_CHECK bool credentials_assume(const struct process_config *process, struct error *err);

/* Drops all but `kept` from the bounding set. The capabilities that the caller holds stay. */
MUST_CHECK bool credentials_limit_bounding_set(uint64_t kept, struct error *err);

/* For the runtime's helper processes. credentials_become_other switches to user and group `id` but keeps the
 * capabilities. credentials_drop_capabilities drops them all and sets no_new_privs. */
MUST_CHECK bool credentials_become_other(uint32_t id, struct error *err);
MUST_CHECK bool credentials_drop_capabilities(struct error *err);

/* Becomes user and group 0 of a user namespace that was just entered. */
MUST_CHECK bool credentials_become_root(struct error *err);

/* Leaves the caller's session keyring for an empty one. */
MUST_CHECK bool keyring_leave_session(struct error *err);
