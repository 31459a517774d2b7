/* Tools for relaying a pipe without consuming more than the next reader takes, so that unread input stays
 * with the caller. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

/* Like a read that does not block, but consumes nothing. */
ssize_t pipe_peek(int pipe, char *buffer, size_t size);

/* Makes the writing end non-blocking, and asks for SIGIO after each read at the other end. A signal is needed
 * because poll can tell that a pipe has room, but not that it is empty. Sets errno on failure. */
MUST_CHECK bool pipe_signal_reads(int pipe);

/* How many of the last `written` bytes have been read. */
size_t pipe_count_read(int pipe, size_t written);
