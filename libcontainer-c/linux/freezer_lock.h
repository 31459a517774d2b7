/* A container has one freezer and two users of it: `pause`, and the disk watcher while it counts. Each holds
 * this lock, a file in the container's state directory, so that neither thaws what the other froze. */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

/* Only a container with a disk watcher has the file. Failure is -1. */
int freezer_lock_create(int directory, struct error *err);

/* Freezes or thaws for `pause` and `resume`, after any count that is under way. */
MUST_CHECK bool freezer_set_paused(int directory, const struct cgroup *cgroup, bool paused,
                                   struct error *err);

/* Whether it is frozen, other than for a count. */
bool freezer_is_paused(int directory, const struct cgroup *cgroup);

enum borrowing { FREEZER_BORROWED, FREEZER_BUSY, FREEZER_PAUSED, FREEZER_FAILED };

/* Starts to freeze the cgroup, and waits for nothing. Each thread still finishes the system call it is in. */
enum borrowing freezer_borrow(int lock, const struct cgroup *cgroup, struct error *err);
MUST_CHECK bool freezer_give_back(int lock, const struct cgroup *cgroup, struct error *err);
