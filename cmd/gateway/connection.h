/* The life of each connection that a workload opens: judged, heard out, dialled, and relayed. */
#pragma once

#include "cmd/gateway/dial.h"
#include "cmd/gateway/flow.h"
#include "cmd/gateway/interceptor.h"
#include "cmd/gateway/names.h"

/* The caller sets those before the gap. */
struct connections {
    int listener;
    size_t most;
    const struct names *names;
    struct dialer dialer;
    struct interceptor interceptor;

    struct pipes pipes;
    struct connection *first;
    size_t count;
};

void connections_listen(struct connections *connections);

/* Judges those that have already come, and reports the traffic of all that are open. False while some of
 * what a workload sent may still be on its way. */
bool connections_catch_up(struct connections *connections);

/* A name has left even if no resolver has answered yet, so it belongs in the record. */
void connections_report_unresolved(const struct connections *connections);
