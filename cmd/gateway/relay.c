/* Moves one connection's bytes, a step at a time in each direction. */
#include "cmd/gateway/relay.h"

#include <errno.h>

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

/* The held bytes are inspected again before more are read, because the server may have answered, or a wait
 * may have ended, since the last time. */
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
    struct inspection *inspection = &relay->inspection;

    if (inspection_has_heard_all(inspection))
        return IO_ENDED;
    if (inspection_listens(inspection, PIPE_BYTES)) {
        const enum io io = peer_read(&relay->server, relay->down.ready);

        inspection_hear(inspection, relay->down.ready);
        return io;
    }

    const enum io io = flow_fetch(&relay->down, relay->pipes);
    inspection_skip(inspection, flow_length(&relay->down));
    return io;
}

static enum io send_on(struct flow *flow)
{
    const enum io sent = flow_send(flow);

    if (sent == IO_ENDED || sent == IO_FAILED)
        flow->state = sent == IO_ENDED ? FLOW_ENDED : FLOW_BROKEN;
    return sent == IO_BLOCKED ? IO_BLOCKED : IO_MOVED;
}

/* Moves bytes towards the server. A server that has closed may have sent its reason first, so a failed write
 * ends only this direction. What the workload sent before a reset is delivered, and then the server gets a
 * reset too. */
static enum io step_up(struct relay *relay)
{
    struct flow *up = &relay->up;

    if (up->state >= FLOW_ENDED)
        return IO_BLOCKED;
    if (up->state == FLOW_OPEN && !flow_has_bytes(up)) {
        delivery_check_for_reset(relay);

        const enum io taken = take_from_workload(relay);
        if (taken == IO_BLOCKED || relay->denial != REASON_NONE)
            return taken;
        if (taken == IO_FAILED)
            delivery_note_reset(relay);
        if (taken != IO_MOVED)
            up->state = FLOW_ENDING;
        else if (!flow_has_bytes(up))
            return taken;
    }
    relay->delivery.may_have_backlog |= flow_has_bytes(up);
    if (flow_has_bytes(up) || !relay->delivery.was_reset)
        return send_on(up);
    up->state = FLOW_BROKEN;
    return IO_MOVED;
}

/* Moves bytes towards the workload. Once the workload has closed, the server's bytes are read and dropped,
 * because a server that is blocked in a write might stop reading. */
static enum io step_down(struct relay *relay)
{
    struct flow *down = &relay->down;

    if (down->state >= FLOW_ENDED)
        return IO_BLOCKED;
    if (down->state == FLOW_OPEN && !flow_has_bytes(down)) {
        const enum io taken = take_from_server(relay);

        if (taken == IO_ENDED)
            down->state = FLOW_ENDING;
        else if (taken != IO_MOVED || !flow_has_bytes(down))
            return taken;
        delivery_note_server(relay, flow_length(down));
    }
    if (relay->delivery.workload_has_closed) {
        flow_discard(down);
        if (down->state == FLOW_ENDING)
            down->state = FLOW_ENDED;
        return IO_MOVED;
    }

    const enum io sent = send_on(down);
    if (down->state == FLOW_BROKEN) {
        if (errno == ECONNRESET)
            delivery_note_reset(relay);
        relay->delivery.workload_has_closed = true;
        down->state = FLOW_OPEN;
    }
    return sent;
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
    const enum io down = step_down(relay);
    const enum io up = down == IO_FAILED ? IO_FAILED : step_up(relay);

    if (up == IO_FAILED)
        return IO_FAILED;
    return up == IO_MOVED || down == IO_MOVED ? IO_MOVED : IO_BLOCKED;
}

bool relay_is_over(const struct relay *relay)
{
    return relay->up.state >= FLOW_ENDED &&
           (relay->down.state >= FLOW_ENDED || relay->delivery.workload_has_closed);
}
