/* What a line of the audit log says without being parsed: every record opens the same way. */
#pragma once

#include "base/file.h"

enum { OPENING_BYTES = 256 };

/* Its number, or 0 if it has none. */
uint64_t line_seq_of(const char *line);

/* Whether a line is all there, and not torn. */
bool line_is_whole(struct bytes line);

/* For a `pruned` record, the last of the records that rotation has removed; else 0. */
uint64_t line_pruned_through(struct bytes line);
