/* Finds the real addresses of a name, in the uplink's hosts file or from the uplink's resolvers. */
#pragma once

#include "libcontainer-c/egress/protocol.h"

#include <event2/event.h>

enum { MAX_ADDRESSES_PER_FAMILY = 4 };

struct addresses {
    struct address items[2 * MAX_ADDRESSES_PER_FAMILY]; /* IPv4 first */
    size_t count;
};

/* The caller owns this, and must keep it until `done` has been called, which may happen at once. */
struct lookup {
    void (*done)(void *context, const struct addresses *found);
    void *context;
    struct lookup *next;
};

/* c-ares reads /dev/urandom here, so this must be called before the gateway confines itself. Returns NULL on
 * failure. */
struct resolver *resolver_create(struct arena *arena, struct event_base *loop,
                                 const struct gateway_settings *settings, struct error *err);

void resolver_look_up(struct resolver *resolver, const struct host_name *name, struct lookup *lookup);
