/* The sums in a lasting sandbox's receipt: its commands, and the files that went in and out. */
#pragma once

#include "libcontainer-c/audit/records.h"

/* A transfer that failed before its first byte is not counted. */
void work_add_transfer(struct work_totals *totals, const struct transfer *transfer);

/* For a sandbox whose warden did not get to record everything. It works the sums out from the log, and writes
 * an end for each command and transfer that has none. */
MUST_CHECK bool work_recount(const struct provenance *provenance, struct work_totals *totals,
                             struct error *err);
