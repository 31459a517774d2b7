/* Output that runcage itself prints. The caller may have made stdout or stderr non-blocking, and a slow
 * reader must still get everything. */
#pragma once

#include "base/error.h"

/* Writes all the bytes, and waits with poll whenever the descriptor is full. Sets errno on failure. */
MUST_CHECK bool output_write(int fd, const void *bytes, size_t length);

/* Replaces `stdout` with a stream that uses output_write. Call it before anything is printed. */
MUST_CHECK bool output_open(struct error *err);

/* Flushes `stdout`, and fails if any write to it has failed so far. */
MUST_CHECK bool output_flush(struct error *err);
