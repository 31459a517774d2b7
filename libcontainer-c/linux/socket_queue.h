/* Finds descriptors that were sent to a Unix socket and not yet received. No process's descriptor table lists
 * them, yet they can keep a deleted file's space in use. */
#pragma once

#include "base/compiler.h"

/* Calls `visit` with a copy of each queued descriptor, possibly more than once, and leaves the queue as it
 * was. Nobody else may use the socket meanwhile. Returns the number of calls. Connections that wait in a
 * listener's backlog are not searched. */
size_t socket_queue_peek(int socket, void (*visit)(const void *context, int fd), const void *context);
