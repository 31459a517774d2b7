/* The execs that have no `exec-end` record yet. Each has a file in its container's directory, so that
 * `delete` and `gc` can write that record for a warden that could not. */
#pragma once

#include "libcontainer-c/state/store.h"

/* These write an exec's `exec` and `exec-end` records. The exec's own warden calls them. */
MUST_CHECK bool open_exec_begin(const struct container *container, const struct provenance *provenance,
                                struct error *err);
void open_exec_end(const struct container *container, const struct provenance *provenance,
                   const struct outcome *outcome);

/* Writes the `exec-end` records that are missing. The container must be locked. A warden that is still alive
 * after `patience_ms` is left to write its own record. */
MUST_CHECK bool open_execs_settle(const struct container *container, int64_t patience_ms, struct error *err);
