/* Landlock, for what a read-only mount cannot do: stop a connection to a Unix socket beneath it, and stop
 * writes to one directory while those in it stay writable. */
#pragma once

#include "base/error.h"

bool landlock_can_shut_sockets(void);

/* From now on, a socket that was made outside the container is reachable only beneath `open_places`. */
MUST_CHECK bool landlock_shut_sockets(int root, const int *open_places, size_t count, struct error *err);

/* False before Linux 5.19, where Landlock lets no file move to another directory. */
bool landlock_can_shut_writes(void);

/* From now on, files can be made, removed and written only at or beneath `open_places`. Landlock has no say
 * in a file's mode, owner, times or extended attributes. */
MUST_CHECK bool landlock_shut_writes(const int *open_places, size_t count, struct error *err);
