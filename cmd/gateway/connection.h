/* The life of each connection that a workload opens: it is judged by the rules, its first bytes are
 * inspected, the server is dialled, and the bytes are relayed. */
#pragma once

#include "cmd/gateway/dial.h"
#include "cmd/gateway/flow.h"
#include "cmd/gateway/interceptor.h"
#include "cmd/gateway/names.h"

/* The caller sets the first group of members. The rest start as zero. */
struct connections {
    int listener, diagnostics;
    size_t most;
    const struct names *names;
    struct dialer dialer;
    struct interceptor interceptor;

    struct pipes pipes;
    struct connection *first;
    size_t count;
};

void connections_listen(struct connections *connections);

/* Judges the connections that are waiting to be accepted, reports the traffic of all open ones, and treats
 * undelivered bytes as `order` says. Returns false while some of those bytes are still on their way. */
bool connections_flush(struct connections *connections, enum flush_order order);
