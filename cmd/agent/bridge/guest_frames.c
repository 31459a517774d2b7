/* What comes from the guest, all of which is hostile. It can reach only the processes that a client has sent.
 * Streams end here, and the client judges every other frame. */
#include "cmd/agent/bridge/bridge.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WIDEST_PIPE_BYTES = 1 << 20 };

static bool hear_greeting(struct bridge *bridge, const struct frame *frame, struct error *err)
{
    struct timespec now;

    if (frame->header.kind != FRAME_HELLO || frame->header.length != strlen(AGENT_GREETING) ||
        memcmp(frame->payload, AGENT_GREETING, frame->header.length) != 0)
        return fail(err,
                    "its image was made for another release of runcage: make it again, with `make microvm` "
                    "or libexec/runcage/make-microvm-image (microvm.initrd)");
    bridge->greeted = true;
    clock_gettime(CLOCK_REALTIME, &now);
    link_send_number(&bridge->guest, FRAME_TIME, 0, now.tv_sec * 1000000000 + now.tv_nsec);
    return true;
}

static bool hear_for_route(struct bridge *bridge, struct route *route, const struct frame *frame)
{
    const enum frame_kind kind = frame->header.kind;

    if (kind >= FRAME_DATA)
        return flows_hear(route->flows, frame, &bridge->guest);

    /* The end is reported only after the output, and must not wait for a reader who has stopped. */
    if (kind == FRAME_DRAINING) {
        for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
            (void)fcntl(route->flows[stream].fd, F_SETPIPE_SZ, WIDEST_PIPE_BYTES);
        return true;
    }
    if (!route->client)
        return true;

    /* An honest agent says too little to fill the backlog. A client that is gone is noticed when it is read.
     */
    route->is_ready |= kind == FRAME_READY;
    link_send(route->client, kind, route->clients_id, frame->payload, frame->header.length);
    return !link_flush(route->client) || route->client->queue.count <= MAX_BACKLOG_BYTES;
}

/* A frame may have been under way when its process was dropped. */
static bool hear_frame(struct bridge *bridge, const struct frame *frame)
{
    FOR_EACH (route, bridge->routes)
        if (route->id == frame->header.process)
            return hear_for_route(bridge, route, frame);
    return frame->header.process > 0 && frame->header.process <= bridge->last_id;
}

bool bridge_hear_guest(struct bridge *bridge, struct error *err)
{
    struct frame frame;
    enum link_result result;

    while ((result = link_take(&bridge->guest, &frame)) == LINK_FRAME) {
        if (!bridge->greeted) {
            if (!hear_greeting(bridge, &frame, err))
                return false;
        } else if (!hear_frame(bridge, &frame)) {
            return fail(err, "the guest sent a frame of kind %u out of turn", frame.header.kind);
        }
    }
    return result == LINK_EMPTY || fail(err, "the guest sent a frame that is too long");
}
