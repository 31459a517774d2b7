/* `sandbox forward`: a port on the host's loopback that leads to one in the sandbox. */
#include "cmd/runcage/sandbox/ports.h"

#include <stdio.h>

struct forward_flags {
    bool stop;
};

/* A lone PORT stands for every forward to that port. */
static bool stop(const struct call *call, const char *id, struct port_forward named, struct error *err)
{
    struct session_record record;
    struct session_end end;
    bool found = false;

    if (!client_query(call, id, &(struct session_request){.ask = ASK_SHOW}, &session_record_schema, &record,
                      err))
        return false;
    FOR_EACH (held, record.forwards) {
        const struct session_request request = {.ask = ASK_STOP_FORWARD, .host_port = held->host_port};

        if (held->port != named.port || (named.host_port != 0 && held->host_port != named.host_port))
            continue;
        if (!client_call(call, id, &request, NULL, &end, err))
            return false;
        found = true;
    }
    return found || fail(err, "sandbox %s has no forward %s (runcage sandbox show lists them)", id,
                         call->operands.items[1]);
}

static bool forward(struct call *call, struct error *err)
{
    const struct forward_flags *flags = call->flags;
    struct port_forward named;
    const char *id = forward_parse(call->operands.items[1], &named, err)
                         ? client_find(call, call->operands.items[0], err)
                         : NULL;

    if (!id)
        return false;
    if (flags->stop)
        return stop(call, id, named, err);
    if (!forward_start(call, id, &named, err))
        return false;
    printf(FORWARD_ADDRESS "\n", named.host_port);
    return true;
}

static const struct flag flags[] = {
    FLAG(struct forward_flags, "stop", NULL, NULL, "end the forward, or with no HOSTPORT all those to PORT",
         stop),
    {0},
};

const struct verb verb_sandbox_forward = {
    .name = "sandbox forward",
    .operands = "ID [HOSTPORT:]PORT",
    .summary = "forward a port of the host's loopback into a sandbox, and print its address",
    .least_operands = 2,
    .max_operands = 2,
    .flags = flags,
    .flags_size = sizeof(struct forward_flags),
    .takes_global_flags = true,
    .run = forward,
};
