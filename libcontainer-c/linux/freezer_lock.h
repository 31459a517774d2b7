/* A container's cgroup freezer has two users: `pause`, and the disk watcher, which freezes the workload while
 * it measures disk usage. Both take this lock, a file in the container's state directory, so that neither
 * thaws what the other froze. */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

/* Only a container with a disk watcher has the lock file. Returns -1 on failure. */
int freezer_lock_create(int directory, struct error *err);

/* Freezes or thaws for `pause` and `resume`, after waiting for the disk watcher to finish measuring. */
MUST_CHECK bool freezer_set_paused(int directory, const struct cgroup *cgroup, bool paused,
                                   struct error *err);

/* Whether the container is frozen by `pause`, as opposed to by the disk watcher. */
bool freezer_is_paused(int directory, const struct cgroup *cgroup);

enum borrowing { FREEZER_BORROWED, FREEZER_BUSY, FREEZER_PAUSED, FREEZER_FAILED };

/* For the disk watcher: starts to freeze the cgroup, without waiting for the lock or for the freeze. Each
 * thread first finishes the system call that it is in. */
enum borrowing freezer_borrow(int lock, const struct cgroup *cgroup, struct error *err);
MUST_CHECK bool freezer_give_back(int lock, const struct cgroup *cgroup, struct error *err);
