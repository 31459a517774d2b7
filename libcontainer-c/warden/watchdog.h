/* The watchdog: a child of the warden that only sleeps, and kills the container when the warden dies.
 * The parent-death signal does not suffice: a workload can clear it, and it reaches init alone. */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

/* Starts the watchdog, and returns its pidfd or -1. `init` is a pidfd too. */
int watchdog_start(int init, const struct cgroup *cgroup, struct error *err);

/* Waits for a watchdog that has been killed, and accepts -1. The warden kills it earlier, so that it need not
 * wait while the watchdog dies. */
void watchdog_reap(int *watchdog);
