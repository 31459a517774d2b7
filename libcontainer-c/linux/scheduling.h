/* How the calling process is scheduled, where its memory comes from, and what machine it seems to be on. */
#pragma once

#include "base/number.h"
#include "spec/config.h"

#include <sys/types.h>

MUST_CHECK bool scheduling_apply(const struct config *config, const struct process_config *process,
                                 struct error *err);

/* With an empty list, all the CPUs that the cgroup allows: a workload does not inherit the caller's pinning.
 */
MUST_CHECK bool affinity_set(const char *cpus, struct error *err);

MUST_CHECK bool affinity_get(struct bit_set *cpus, struct error *err);
