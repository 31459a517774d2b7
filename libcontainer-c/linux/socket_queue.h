/* The descriptors that were sent to a Unix socket and not yet received, which are in no process's table. */
#pragma once

#include "base/compiler.h"

/* Calls `visit` with a copy of each, perhaps more than once, and leaves the queue as it was. Nobody else may
 * use the socket meanwhile. Returns the number of calls. A listener's connections are not reached. */
size_t socket_queue_peek(int socket, void (*visit)(const void *context, int fd), const void *context);
