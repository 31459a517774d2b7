/* Sets the calling process's scheduler, I/O priority, NUMA memory policy, personality and CPU affinity. */
#pragma once

#include "base/number.h"
#include "spec/config.h"

MUST_CHECK bool scheduling_apply(const struct config *config, const struct process_config *process,
                                 struct error *err);

/* An empty list selects every CPU that the cgroup allows, so that a workload does not inherit the caller's
 * pinning. */
MUST_CHECK bool affinity_set(const char *cpus, struct error *err);

MUST_CHECK bool affinity_get(struct bit_set *cpus, struct error *err);
