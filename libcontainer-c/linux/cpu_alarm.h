/* An alarm that fires once a cgroup's processes have used some CPU time. With it, a watcher can sleep for as
 * long as the workload is idle, instead of polling. */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

/* The alarm fires after about this much CPU time, summed over all CPUs. */
enum { CPU_ALARM_NS = 4000000 };

struct cpu_alarm {
    int fd; /* readable once the alarm has fired; -1 if there is no alarm */
    LIST(int) counters;
};

/* Needs CAP_PERFMON, and takes over SIGIO in the calling process. The alarm lasts until that process
 * exits. */
MUST_CHECK bool cpu_alarm_open(struct arena *arena, const struct cgroup *cgroup, struct cpu_alarm *alarm,
                               struct error *err);

/* Arms and disarms the alarm. A disarmed alarm adds no overhead to the cgroup's processes. */
MUST_CHECK bool cpu_alarm_set(const struct cpu_alarm *alarm);
void cpu_alarm_clear(const struct cpu_alarm *alarm);
