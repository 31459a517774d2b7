/* The tether: a child of the warden that only sleeps, and kills the container when the warden dies.
 * The parent-death signal does not suffice: a workload can clear it, and it reaches init alone. */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

/* `init` is a pidfd. Returns one for the tether, or -1. */
int tether_tie(int init, const struct cgroup *cgroup, struct error *err);

/* In two steps, so that nobody waits while it dies. Both accept -1. */
void tether_cut(int tether);
void tether_reap(int *tether);
