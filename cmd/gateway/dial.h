/* Opens the upstream half of a connection that the rules allow: resolves the name once, judges each address,
 * has the decision recorded, and connects to an address that was judged. */
#pragma once

#include "cmd/gateway/resolver.h"
#include "cmd/gateway/rules.h"

struct dialer {
    struct event_base *loop;
    const struct rules *rules;
    struct resolver *resolver;
    const struct network_rule *proxy; /* may be NULL */
};

/* The caller owns this, and must keep it until `done` has been called, which may happen at once. */
struct dial {
    const struct dialer *dialer;
    const struct destination *destination;

    /* Called with the connected socket, or with -1 and a reason. That reason is REASON_NONE if the decision
     * could not be recorded. */
    void (*done)(void *context, int fd, enum network_reason reason);
    void *context;

    struct lookup lookup;
    struct addresses candidates; /* none until the name is resolved */
    size_t tried;
    int fd;
    struct event *watch;
};

void dial_start(struct dial *dial);
