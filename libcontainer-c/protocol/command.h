/* What a process that runs apart from the warden is told to become: arguments, environment and rlimits. */
#pragma once

#include "spec/plan.h"

/* The plan's process with its whole environment, and with the limits that its back end keeps as rlimits. */
struct process_config command_of_plan(struct arena *arena, const struct plan *plan, const char *execution);

struct bytes command_pack(struct arena *arena, const struct process_config *process);

/* Replaces the arguments, environment and rlimits of `process`, and leaves the rest alone. */
MUST_CHECK bool command_unpack(struct arena *arena, struct bytes packed, struct process_config *process,
                               struct error *err);

/* Sets the calling process's rlimits. Call it with no privilege left, so that no hard limit can rise. */
MUST_CHECK bool command_lower_limits(const struct process_config *process, struct error *err);
