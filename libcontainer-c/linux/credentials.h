/* The one routine that turns a process of the runtime into one of the workload's. */
#pragma once

#include "spec/config.h"

/* Raising a hard limit takes the host's privilege, so this comes before any user namespace. */
MUST_CHECK bool rlimits_make_room(const struct process_config *process, struct error *err);

/* Sets limits, groups, IDs and capabilities, in the only order that works. */
MUST_CHECK bool credentials_assume(const struct process_config *process, struct error *err);

/* For the runtime's own processes: another user and group with the same capabilities, or none of those. */
MUST_CHECK bool credentials_become_other(uint32_t id, struct error *err);
MUST_CHECK bool credentials_drop_capabilities(struct error *err);

/* Becomes user and group 0 of a user namespace that was just entered. */
MUST_CHECK bool credentials_become_root(struct error *err);

/* Leaves the caller's session keyring for an empty one. */
MUST_CHECK bool keyring_leave_session(struct error *err);
