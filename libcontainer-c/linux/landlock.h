/* Landlock, for two things that a read-only mount cannot do: stop connections to the Unix sockets beneath it,
 * and stop writes to a directory while some of its subdirectories stay writable. */
#pragma once

#include "base/error.h"

bool landlock_can_shut_sockets(void);

/* From now on, the calling process can connect to a socket that was made outside the container only if the
 * socket is beneath one of `open_places`. */
MUST_CHECK bool landlock_shut_sockets(int root, const int *open_places, size_t count, struct error *err);

/* False before Linux 5.19, where any Landlock ruleset would stop files from moving between directories. */
bool landlock_can_shut_writes(void);

/* From now on, the calling process can create, remove and write files only at or beneath `open_places`.
 * Landlock does not restrict changes to a file's mode, owner, times or extended attributes. */
MUST_CHECK bool landlock_shut_writes(const int *open_places, size_t count, struct error *err);
