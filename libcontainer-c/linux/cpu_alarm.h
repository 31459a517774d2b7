/* An alarm that rings when a cgroup's processes run, so that whoever watches them can sleep while they do. */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

/* About this much CPU time is used, on all CPUs together, before it rings. */
enum { CPU_ALARM_NS = 4000000 };

struct cpu_alarm {
    int fd; /* readable once it has rung; -1 if there is no alarm */
    LIST(int) counters;
};

/* It takes CAP_PERFMON, and the calling process's SIGIO. It lasts as long as that process. */
MUST_CHECK bool cpu_alarm_open(struct arena *arena, const struct cgroup *cgroup, struct cpu_alarm *alarm,
                               struct error *err);

/* While it is not set, it costs the cgroup's processes nothing. */
MUST_CHECK bool cpu_alarm_set(const struct cpu_alarm *alarm);
void cpu_alarm_clear(const struct cpu_alarm *alarm);
