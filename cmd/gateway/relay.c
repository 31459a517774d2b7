#include "cmd/gateway/relay.h"

void relay_start(struct relay *relay, const struct destination *destination, enum inspection_stage stage,
                 struct pipes *pipes)
{
    *relay = (struct relay){.workload.fd = -1, .server.fd = -1, .pipes = pipes};
    flow_start(&relay->up, &relay->workload, &relay->server);
    flow_start(&relay->down, &relay->server, &relay->workload);
    inspection_start(&relay->inspection, destination, stage);
}

void relay_free(struct relay *relay, bool with_reset)
{
    inspection_free(&relay->inspection);
    flow_free(&relay->up);
    flow_free(&relay->down);
    peer_close(&relay->workload, with_reset);
    peer_close(&relay->server, with_reset);
}

static bool inspect(struct relay *relay)
{
    relay->denial = inspection_run(&relay->inspection, relay->up.ready);
    return relay->denial == REASON_NONE;
}

/* What is held is looked at again first: the server may have spoken, or patience have run out. */
static enum io take_from_workload(struct relay *relay)
{
    if (!inspect(relay))
        return IO_FAILED;
    if (flow_has_bytes(&relay->up))
        return IO_MOVED;
    if (relay->inspection.stage == INSPECTION_OVER)
        return flow_fetch(&relay->up, relay->pipes);
    if (inspection_awaits_server(&relay->inspection))
        return relay->down.state == FLOW_OPEN ? IO_BLOCKED : IO_ENDED;

    const enum io io = peer_read(&relay->workload, relay->inspection.held);
    if (io == IO_ENDED)
        inspection_stop_waiting(&relay->inspection);
    return inspect(relay) ? io : IO_FAILED;
}

static enum io take_from_server(struct relay *relay)
{
    if (!inspection_listens(&relay->inspection))
        return flow_fetch(&relay->down, relay->pipes);

    const enum io io = peer_read(&relay->server, relay->down.ready);
    inspection_hear(&relay->inspection, relay->down.ready);
    return io;
}

/* A receiver that has gone may have sent its reason first, so only a failure to read ends both directions. */
static enum io step_flow(struct relay *relay, struct flow *flow, enum io (*take)(struct relay *relay))
{
    if (flow->state == FLOW_ENDED || flow->state == FLOW_BROKEN)
        return IO_BLOCKED;
    if (flow->state == FLOW_OPEN && !flow_has_bytes(flow)) {
        const enum io taken = take(relay);

        if (taken == IO_ENDED)
            flow->state = FLOW_ENDING;
        else if (taken != IO_MOVED || !flow_has_bytes(flow))
            return taken;
    }

    const enum io sent = flow_send(flow);
    if (sent == IO_ENDED || sent == IO_FAILED)
        flow->state = sent == IO_ENDED ? FLOW_ENDED : FLOW_BROKEN;
    return sent == IO_BLOCKED ? IO_BLOCKED : IO_MOVED;
}

enum io relay_take_first_bytes(struct relay *relay)
{
    enum io io = IO_MOVED;

    while (io == IO_MOVED && !flow_has_bytes(&relay->up))
        io = take_from_workload(relay);
    return io;
}

enum io relay_step(struct relay *relay)
{
    const enum io down = step_flow(relay, &relay->down, take_from_server);
    const enum io up = down == IO_FAILED ? IO_FAILED : step_flow(relay, &relay->up, take_from_workload);

    if (up == IO_FAILED)
        return IO_FAILED;
    if (relay->up.state >= FLOW_ENDED && relay->down.state >= FLOW_ENDED)
        return relay->up.state == FLOW_ENDED && relay->down.state == FLOW_ENDED ? IO_ENDED : IO_FAILED;
    return up == IO_MOVED || down == IO_MOVED ? IO_MOVED : IO_BLOCKED;
}
