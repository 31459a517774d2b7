/* What can be read from a line of the audit log without parsing it, because every record begins with the same
 * members in the same order. */
#pragma once

#include "base/file.h"

enum { OPENING_BYTES = 256 };

/* Returns the line's `seq`, or 0 if it has none. */
uint64_t line_seq_of(const char *line);

/* Whether the line was written completely. A crash or a full disk can leave a partial, or "torn", line. */
bool line_is_whole(struct bytes line);

/* For a `pruned` record, returns the `seq` of the last record that was deleted. Returns 0 for any other
 * line. */
uint64_t line_pruned_through(struct bytes line);
