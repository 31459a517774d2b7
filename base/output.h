/* What runcage itself prints. A caller's descriptor may be non-blocking, and a reader that is merely slow
 * must still get everything. */
#pragma once

#include "base/error.h"

/* Writes all of it, and waits where the descriptor would not. Leaves the cause of a failure in errno. */
MUST_CHECK bool output_write(int fd, const void *bytes, size_t length);

/* Makes `stdout` write in that way. It must come before anything is printed. */
MUST_CHECK bool output_open(struct error *err);

/* Flushes `stdout`, and fails if any write to it has failed so far. */
MUST_CHECK bool output_flush(struct error *err);
