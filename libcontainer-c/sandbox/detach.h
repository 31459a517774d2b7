/* Leaving a warden behind, as `create` and a detached `exec` do. */
#pragma once

#include "libcontainer-c/warden/relay.h"

struct detached_work {
    void *context;
    const struct relay *relay;
    bool (*set_up)(void *context, struct error *err);
    void (*abandon)(void *context); /* if set-up failed, or the caller is no longer there to hear of it */
    void (*see_out)(void *context);
};

/* Does the work in a process of its own, and returns with the result of its set-up. That process exits
 * without reaping the workload, whose status then passes to the engine. */
MUST_CHECK bool detach(const struct detached_work *work, struct error *err);
