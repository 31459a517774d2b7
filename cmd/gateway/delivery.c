/* Works out from the kernel's socket queues how many of a workload's bytes have yet to reach the server. */
#include "cmd/gateway/delivery.h"

#include "base/clock.h"
#include "cmd/gateway/relay.h"
#include "libcontainer-c/egress/protocol.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

enum {
    /* A last few bytes, such as TLS's close_notify or a QUIT, often cross with the server's own close. To
     * lose this many is not reported. */
    MAX_GOODBYE_BYTES = 256,
    /* A server may send this much unasked, such as a banner or TLS session tickets, which a client may well
     * leave unread. */
    MAX_GREETING_BYTES = 4096,
    /* If less than this is waiting to be read, the TCP window was open, so the workload's kernel has sent all
     * that it had. */
    MIN_FULL_WINDOW_BYTES = 32768,
};

static uint64_t queue_length(const struct peer *peer, unsigned long queue)
{
    int length = 0;

    return ioctl(peer->fd, queue, &length) == 0 && length > 0 ? (uint64_t)length : 0;
}

/* The bytes in one of the send queues of the server's socket. The kernel counts a FIN as a byte. */
static uint64_t outgoing(const struct relay *relay, unsigned long queue)
{
    const uint64_t length = queue_length(&relay->server, queue);

    return length - (length > 0 && relay->up.state == FLOW_ENDED);
}

static uint64_t in_gateway(const struct relay *relay)
{
    return queue_length(&relay->workload, SIOCINQ) + inspection_held_bytes(&relay->inspection) +
           flow_length(&relay->up);
}

static uint64_t backlog(const struct relay *relay)
{
    return in_gateway(relay) + outgoing(relay, SIOCOUTQNSD);
}

/* Returns how many bytes the workload's socket has yet to send, and notes whether the workload has closed it.
 * The lookup can miss, or find an older socket, if the redirect to the gateway changed the source port. So
 * the socket counts as closed only if the gateway's end of the connection agrees. */
static uint64_t look_at_workload(struct relay *relay)
{
    struct delivery *delivery = &relay->delivery;
    const struct workload_socket_state state = workload_socket_look_up(&delivery->socket);
    const int tcp_state = peer_tcp_state(&relay->workload);

    /* In these states the gateway's end has had neither a FIN nor a reset from the workload. */
    const bool more_is_coming =
        tcp_state == TCP_ESTABLISHED || tcp_state == TCP_FIN_WAIT1 || tcp_state == TCP_FIN_WAIT2;

    delivery->was_orphaned |= state.is_closed && (state.queued > 0 || !more_is_coming);
    delivery->workload_has_closed |= delivery->was_orphaned || peer_tcp_state(&relay->workload) == TCP_CLOSE;
    if (!more_is_coming)
        return 0;
    return state.queued > 0 ? state.queued : 1;
}

void delivery_note_reset(struct relay *relay)
{
    struct delivery *delivery = &relay->delivery;

    if (!delivery->was_reset)
        delivery->was_cut_short = queue_length(&relay->workload, SIOCINQ) >= MIN_FULL_WINDOW_BYTES;
    delivery->was_reset = delivery->workload_has_closed = true;
}

/* A read would report a reset only after all the bytes that came before it, so the socket's error is asked
 * for directly. A reset that follows a FIN gives EPIPE instead, and is ignored. */
void delivery_check_for_reset(struct relay *relay)
{
    int error = 0;
    socklen_t size = sizeof error;

    if (getsockopt(relay->workload.fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error == ECONNRESET)
        delivery_note_reset(relay);
}

/* The workload's socket is looked at before the server's bytes are passed on, because a byte that reaches a
 * closed socket makes the kernel reset it and drop all that it has yet to send. */
void delivery_note_server(struct relay *relay, size_t length)
{
    struct delivery *delivery = &relay->delivery;

    delivery->may_have_backlog = delivery->may_have_backlog && backlog(relay) > 0;
    if (delivery->may_have_backlog)
        look_at_workload(relay);
    delivery->server_has_spoken |= length > 0;
    if (delivery->workload_has_closed)
        return;
    if (delivery->may_have_backlog)
        delivery->answer_bytes += length;
    if (length == 0)
        delivery->server_ended_first = delivery->server_has_spoken;
}

/* Whether the undelivered bytes no longer matter: the server has refused the request, or they were only a
 * hello or a request to read, or the workload reset the connection on purpose. The kernel also resets a
 * connection that is closed with bytes unread, so a reset is taken as deliberate only if the server had sent
 * nothing, or more than a greeting. */
static bool is_unwanted(const struct relay *relay)
{
    const struct delivery *delivery = &relay->delivery;

    if (delivery->server_ended_first && http_responses_have_refused(&relay->inspection.requests.responses))
        return true;
    if (relay->server.fd < 0 && inspection_has_passed_no_content(&relay->inspection))
        return true;
    return delivery->was_reset && !delivery->was_orphaned &&
           (!delivery->server_has_spoken || delivery->answer_bytes > MAX_GREETING_BYTES);
}

bool delivery_is_complete(const struct relay *relay)
{
    return !relay->delivery.was_reset && backlog(relay) == 0;
}

/* The bytes that the server has not acknowledged. A short goodbye that has been sent does not count, or every
 * run would wait a round trip for it. */
static uint64_t in_flight(const struct relay *relay)
{
    const uint64_t unacknowledged = outgoing(relay, SIOCOUTQ);
    const bool is_goodbye = unacknowledged <= MAX_GOODBYE_BYTES && relay->delivery.server_has_spoken;

    return unacknowledged > 0 && is_goodbye ? outgoing(relay, SIOCOUTQNSD) : unacknowledged;
}

bool delivery_is_in_flight(const struct relay *relay)
{
    return in_flight(relay) > 0 && peer_tcp_state(&relay->server) != TCP_CLOSE && !is_unwanted(relay);
}

uint64_t delivery_pending(struct relay *relay)
{
    const uint64_t in_workload = look_at_workload(relay);

    delivery_check_for_reset(relay);
    if (!relay->delivery.workload_has_closed || is_unwanted(relay))
        return 0;
    return in_workload + in_gateway(relay) + in_flight(relay);
}

bool delivery_has_stalled(struct relay *relay)
{
    struct delivery *delivery = &relay->delivery;
    const uint64_t pending = in_gateway(relay) + in_flight(relay) + look_at_workload(relay);
    const int64_t now = clock_now_ms();

    if (pending != delivery->last_pending)
        delivery->progress_at_ms = now;
    delivery->last_pending = pending;
    return now - delivery->progress_at_ms >= (int64_t)STALL_SECONDS * 1000;
}

/* A server may answer and close without reading the rest. A workload that got the answer knows that, so
 * nothing is reported. */
uint64_t delivery_lost(struct relay *relay)
{
    const struct delivery *delivery = &relay->delivery;

    if (delivery->server_ended_first || backlog(relay) == 0)
        return 0;

    const uint64_t pending = delivery_pending(relay);
    const bool was_told = delivery->answer_bytes > 0 && !delivery->was_reset;
    return was_told || (delivery->server_has_spoken && pending <= MAX_GOODBYE_BYTES) ? 0 : pending;
}

bool delivery_was_cut_short(const struct relay *relay)
{
    return relay->delivery.was_cut_short && !relay->delivery.server_ended_first && !is_unwanted(relay);
}
