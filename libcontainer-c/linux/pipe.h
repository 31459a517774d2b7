/* Handing a pipe's bytes on so that those which the next reader leaves stay where they were. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

/* Like a read that does not block, but consumes nothing. */
ssize_t pipe_peek(int pipe, char *buffer, size_t size);

/* Makes the writing end non-blocking, and has this process sent SIGIO after each read at the other end. poll
 * can tell that a pipe has room, but not that it is empty. Leaves the cause of a failure in errno. */
MUST_CHECK bool pipe_signal_reads(int pipe);

/* How many of the last `written` bytes have been read. */
size_t pipe_count_read(int pipe, size_t written);
