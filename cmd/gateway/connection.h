/* The life of each connection that a workload opens: judged, heard out, dialled, and relayed. */
#pragma once

#include "cmd/gateway/dial.h"
#include "cmd/gateway/flow.h"
#include "cmd/gateway/interceptor.h"
#include "cmd/gateway/names.h"

/* The caller sets those before the gap. */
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

/* Judges those that have already come, reports the traffic of all that are open, and does as the order says
 * with what workloads have left undelivered. False while some of that is still on its way. */
bool connections_flush(struct connections *connections, enum flush_order order);
