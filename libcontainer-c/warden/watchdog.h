/* The watchdog: a child of the warden that only sleeps, and kills the container when the warden dies.
 * The parent-death signal does not suffice: a workload can clear it, and it reaches init alone. */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

/* `init` is a pidfd. Returns one for the watchdog, or -1. */
int watchdog_start(int init, const struct cgroup *cgroup, struct error *err);

/* Killing and reaping are two calls, so that the warden need not wait while the watchdog dies. Both accept
 * -1. */
void watchdog_stop(int watchdog);
void watchdog_reap(int *watchdog);
