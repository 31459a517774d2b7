/* Landlock, for what a read-only mount does not stop: connecting to a Unix socket beneath it. */
#pragma once

#include "base/error.h"

bool landlock_can_shut_sockets(void);

/* From now on, a socket that was made outside the container is reachable only beneath `open_places`. */
MUST_CHECK bool landlock_shut_sockets(int root, const int *open_places, size_t count, struct error *err);
