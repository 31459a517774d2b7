/* Cgroup support for `outOfMemory: process`, under which running out of memory kills one process and not the
 * whole sandbox. */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

/* Lets the OOM killer take a single process, unlike cgroup_die_together, and opens the alarm of
 * cgroup_open_memory_alarm. */
MUST_CHECK bool cgroup_die_singly(const struct cgroup *cgroup, struct pollfd *alarm, struct error *err);

/* The memory in use, without the caches that the kernel would drop before it killed anything. */
uint64_t cgroup_memory_held(const struct cgroup *cgroup);

/* Opens an alarm that fires when cgroup_memory_held may have passed `level`, which must be below the limit.
 * It never fires while the cgroup allocates nothing. On v2 the kernel also throttles allocation above that
 * level. `earlier` is the level of the previous call, or 0. Reset the alarm with
 * cgroup_reset_memory_alarm. */
MUST_CHECK bool cgroup_open_level_alarm(const struct cgroup *cgroup, uint64_t level, uint64_t earlier,
                                        struct pollfd *alarm, struct error *err);
