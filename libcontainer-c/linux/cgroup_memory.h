/* What `outOfMemory: process` needs of a cgroup. */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

/* The opposite of cgroup_die_together. The alarm is that of cgroup_open_memory_alarm. */
MUST_CHECK bool cgroup_die_singly(const struct cgroup *cgroup, struct pollfd *alarm, struct error *err);

/* The memory in use, without the caches that the kernel would drop before it killed anything. */
uint64_t cgroup_memory_held(const struct cgroup *cgroup);

/* Opens an alarm that fires when what the cgroup holds may have passed `level`, which lies below its limit.
 * It never fires while nothing is allocated. In v2 the kernel also slows allocation down beyond that level.
 * `earlier` is the level of the call before, or 0. Reset the alarm with cgroup_reset_memory_alarm. */
MUST_CHECK bool cgroup_open_level_alarm(const struct cgroup *cgroup, uint64_t level, uint64_t earlier,
                                        struct pollfd *alarm, struct error *err);
