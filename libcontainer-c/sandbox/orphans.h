/* What no engine will come back for: the container of a `once` that was killed, one whose teardown failed,
 * and records that a dead warden or a full log left unwritten. */
#pragma once

#include "libcontainer-c/state/store.h"

/* Tries again to write the receipt of a container that has ended. `*receipt` stays as it is if there was
 * nothing to write. */
MUST_CHECK bool orphans_settle(struct container *container, struct bytes *receipt, struct error *err);

/* As containers_collect_garbage, but only for the few that one short read of the store shows. */
void orphans_glance(const struct runtime *runtime);
