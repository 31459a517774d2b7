/* runc's verbs. */
#pragma once

#include "libcontainer-c/sandbox/sandbox.h"

/* With `notify_socket`, waits for a container that was created with one to say that it is ready. */
MUST_CHECK bool container_start(const struct runtime *runtime, const char *id, const char *notify_socket,
                                struct error *err);
MUST_CHECK bool container_set_paused(const struct runtime *runtime, const char *id, bool paused,
                                     struct error *err);
MUST_CHECK bool container_update(const struct runtime *runtime, const char *id,
                                 const struct resources *update, unsupported_list unsupported,
                                 struct error *err);

/* Writes JSON Lines to `out` until the container stops; with an interval of 0, its statistics once. */
MUST_CHECK bool container_events(const struct runtime *runtime, const char *id, int64_t interval_ms, int out,
                                 struct error *err);
