#include "cmd/gateway/connection.h"

#include "base/clock.h"
#include "cmd/gateway/relay.h"
#include "cmd/gateway/socket_address.h"
#include "cmd/gateway/supervisor.h"

#include <linux/netfilter_ipv4.h>

/* Turns are short, so that no connection starves the others. */
enum { ACCEPTS_PER_TURN = 32, STEPS_PER_TURN = 16, MAX_WAITING = 8192 };

enum {
    SILENCE_MS = 200,      /* until a workload that says nothing is taken to be waiting for the server */
    WEB_SILENCE_MS = 3000, /* on ports 80 and 443, where that is rare */
    GREETING_MS = 60000,   /* for a handshake, or to finish a hello or the head of a request */
    IDLE_MS = 3600000,
    DIAL_GRACE_MS = 1000,    /* for a dial that nothing waits on, so that its result is in the receipt */
    DELIVERY_CHECK_MS = 100, /* the kernel gives no event when the last byte is acknowledged */
};

struct connection {
    struct arena arena; /* which holds this too */
    struct connections *all;
    struct connection *next, **link;

    enum stage { AWAITING_WORKLOAD, DIALLING, SHAKING_HANDS, RELAYING } stage;
    struct destination destination;
    credential_list credentials;
    struct dial dial;
    struct relay relay;

    struct event *timer;
    int64_t stage_since_ms, active_at_ms;
    int64_t held_since_ms; /* NEVER while the inspection waits for nothing */
};

static void report_traffic(struct connection *connection)
{
    struct relay *relay = &connection->relay;

    if (relay->up.unreported > 0 || relay->down.unreported > 0)
        supervisor_report_traffic(&connection->destination, relay->up.unreported, relay->down.unreported);
    relay->up.unreported = relay->down.unreported = 0;
}

static void finish(struct connection *connection, bool with_reset)
{
    OWNED_ARENA arena = connection->arena;

    report_traffic(connection);
    relay_free(&connection->relay, with_reset);
    event_free(connection->timer);
    *connection->link = connection->next;
    if (connection->next)
        connection->next->link = connection->link;
    connection->all->count--;
}

static void finish_and_report_loss(struct connection *connection, bool with_reset)
{
    struct relay *relay = &connection->relay;
    const uint64_t lost = delivery_lost(relay);

    if (lost > 0)
        supervisor_report_loss(&connection->destination,
                               relay->server.fd < 0 ? LOSS_UNREACHED : LOSS_SERVER_ENDED, lost);
    else if (delivery_was_cut_short(relay))
        supervisor_report_loss(&connection->destination, LOSS_WORKLOAD_RESET, 0);
    finish(connection, with_reset || lost > 0);
}

/* With REASON_NONE it was no decision of the gateway's. What the gateway denies is not a loss, and neither
 * is a handshake. */
static void reset(struct connection *connection, enum network_reason reason)
{
    const bool is_denial =
        reason != REASON_NONE && reason != REASON_UNRESOLVED && reason != REASON_UNREACHABLE;

    if (reason != REASON_NONE)
        supervisor_report_denied(&connection->destination, reason);
    if (is_denial || connection->stage == SHAKING_HANDS)
        finish(connection, true);
    else
        finish_and_report_loss(connection, true);
}

static void enter(struct connection *connection, enum stage stage)
{
    connection->stage = stage;
    connection->stage_since_ms = connection->active_at_ms = clock_now_ms();
    connection->held_since_ms = NEVER;
}

static void wake_at(struct connection *connection, int64_t when_ms)
{
    const int wait_ms = clock_timeout_until(when_ms);

    event_add(connection->timer, &(struct timeval){wait_ms / 1000, (suseconds_t)(wait_ms % 1000) * 1000});
}

/* Waits for the workload to go on, for no longer than what it has sent so far deserves. */
static void await_more(struct connection *connection, int64_t deadline_ms)
{
    struct inspection *inspection = &connection->relay.inspection;
    const int patience_ms = inspection_patience_ms(inspection);
    const int64_t now = clock_now_ms();

    if (inspection_held_bytes(inspection) == 0 || flow_has_bytes(&connection->relay.up) ||
        http_requests_wait(&inspection->requests) == WAITS_FOR_CLOSE)
        connection->held_since_ms = NEVER;
    else if (connection->held_since_ms == NEVER)
        connection->held_since_ms = now;
    if (connection->held_since_ms != NEVER)
        deadline_ms = connection->held_since_ms + (patience_ms > 0 ? patience_ms : GREETING_MS);

    if (now < deadline_ms) {
        wake_at(connection, deadline_ms);
    } else if (patience_ms > 0 && connection->held_since_ms != NEVER) {
        inspection_stop_waiting(inspection);
        wake_at(connection, now);
    } else {
        reset(connection, connection->held_since_ms == NEVER ? REASON_NONE : REASON_MALFORMED);
    }
}

static void give_up_on_stall(struct connection *connection)
{
    const uint64_t pending = delivery_pending(&connection->relay);

    if (pending > 0)
        supervisor_report_loss(&connection->destination, LOSS_STALLED, pending);
    finish(connection, true);
}

/* A socket that is closed can no longer tell whether its last bytes arrived, so it stays open until then. */
static void conclude(struct connection *connection, bool has_more_to_read)
{
    struct relay *relay = &connection->relay;

    if (!delivery_is_in_flight(relay))
        finish_and_report_loss(connection, relay->up.state != FLOW_ENDED);
    else if (clock_now_ms() >= connection->active_at_ms + IDLE_MS)
        give_up_on_stall(connection);
    else
        wake_at(connection, clock_now_ms() + (has_more_to_read ? 0 : DELIVERY_CHECK_MS));
}

static void carry(struct connection *connection)
{
    struct relay *relay = &connection->relay;
    const uint64_t sent_before = relay->up.unreported;
    enum io io = IO_MOVED;
    int steps = 0;

    while (steps < STEPS_PER_TURN && (io = relay_step(relay)) == IO_MOVED)
        steps++;
    if (steps > 0)
        connection->active_at_ms = clock_now_ms();
    if (relay->up.unreported > sent_before)
        connection->held_since_ms = NEVER;

    if (io == IO_FAILED)
        reset(connection, relay->denial);
    else if (relay_is_over(relay))
        conclude(connection, io == IO_MOVED);
    else if (io == IO_MOVED)
        wake_at(connection, connection->active_at_ms);
    else
        await_more(connection, connection->active_at_ms + IDLE_MS);
}

/* This is the only place where requests are given credentials. */
static void carry_with_credentials(struct connection *connection)
{
    struct inspection *inspection = &connection->relay.inspection;

    inspection_free(inspection);
    inspection_start(inspection, &connection->destination, INSPECT_REQUESTS);
    inspection->requests.credentials = connection->credentials;
    enter(connection, RELAYING);
    carry(connection);
}

/* A server that speaks no TLS, or none that is acceptable, is no matter for network.caFile. */
static enum network_reason why_unverified(const SSL *session)
{
    return SSL_get_verify_result(session) == X509_V_OK ? REASON_UNREACHABLE : REASON_UNVERIFIED;
}

/* The server goes first, so that a workload whose handshake succeeds is connected to the real one. */
static void shake_hands(struct connection *connection)
{
    const int64_t deadline_ms = connection->stage_since_ms + GREETING_MS;
    struct relay *relay = &connection->relay;
    const enum io server = peer_shake_hands(&relay->server);
    const bool verified = server == IO_MOVED && SSL_get0_peer_certificate(relay->server.tls) &&
                          SSL_get_verify_result(relay->server.tls) == X509_V_OK;
    const enum io io = verified ? peer_shake_hands(&relay->workload) : server;

    if (verified && io == IO_MOVED)
        carry_with_credentials(connection);
    else if (io == IO_BLOCKED && clock_now_ms() < deadline_ms)
        wake_at(connection, deadline_ms);
    else
        reset(connection, verified ? REASON_NONE : why_unverified(relay->server.tls));
}

static void intercept(struct connection *connection)
{
    struct interceptor *interceptor = &connection->all->interceptor;
    struct relay *relay = &connection->relay;
    const struct host_name *host = &connection->destination.host;
    struct evbuffer *hello = relay->up.ready;

    evbuffer_add_buffer(hello, relay->inspection.held);
    relay->workload.tls = interceptor_accept(interceptor, host, relay->workload.fd, hello);
    relay->server.tls = interceptor_connect(interceptor, host, relay->server.fd);
    evbuffer_drain(hello, evbuffer_get_length(hello));
    enter(connection, SHAKING_HANDS);
    if (relay->workload.tls && relay->server.tls)
        shake_hands(connection);
    else
        reset(connection, REASON_UNVERIFIED);
}

static void on_event(int fd, short what, void *connection);

static void on_dialled(void *context, int fd, enum network_reason reason)
{
    struct connection *connection = context;
    struct relay *relay = &connection->relay;

    if (fd < 0 || !peer_attach(&relay->server, fd, connection->all->dialer.loop, on_event, connection)) {
        reset(connection, reason);
    } else if (connection->credentials.count > 0 && relay->inspection.stage == AWAIT_SERVER_HELLO) {
        intercept(connection);
    } else {
        enter(connection, RELAYING);
        carry(connection);
    }
}

/* A dial is never called off, so that every name that is resolved ends in a record. */
static void dial(struct connection *connection)
{
    enter(connection, DIALLING);
    connection->dial = (struct dial){.dialer = &connection->all->dialer,
                                     .destination = &connection->destination,
                                     .done = on_dialled,
                                     .context = connection};
    dial_start(&connection->dial);
}

/* No server hears of a connection before its first bytes have passed, unless the workload sends none. A
 * credential's host speaks HTTP, so there the workload always starts. */
static void await_workload(struct connection *connection)
{
    struct relay *relay = &connection->relay;
    const enum io io = relay_take_first_bytes(relay);
    const bool is_silent = inspection_held_bytes(&relay->inspection) == 0;
    const bool is_web = connection->destination.port == 80 || connection->destination.port == 443;
    const bool may_be_waiting = is_silent && connection->credentials.count == 0;
    const int64_t deadline_ms =
        connection->stage_since_ms + (!may_be_waiting ? GREETING_MS : (is_web ? WEB_SILENCE_MS : SILENCE_MS));

    if (io == IO_FAILED)
        reset(connection, relay->denial);
    else if (flow_has_bytes(&relay->up) ||
             (may_be_waiting && (io == IO_ENDED || clock_now_ms() >= deadline_ms)))
        dial(connection);
    else if (io == IO_ENDED)
        reset(connection, is_silent ? REASON_NONE : REASON_MALFORMED);
    else
        await_more(connection, deadline_ms);
}

/* Any of these may end the connection and free it. */
static void advance(struct connection *connection)
{
    switch (connection->stage) {
    case AWAITING_WORKLOAD:
        await_workload(connection);
        break;
    case DIALLING:
        break;
    case SHAKING_HANDS:
        shake_hands(connection);
        break;
    case RELAYING:
        carry(connection);
        break;
    }
}

static void on_event(int fd, short what, void *connection)
{
    (void)fd, (void)what;
    advance(connection);
}

static struct connection *add_connection(struct connections *all, const struct destination *destination)
{
    struct arena arena = {0};
    struct connection *connection = arena_alloc(&arena, 1, sizeof *connection);

    *connection = (struct connection){
        .arena = arena, .all = all, .next = all->first, .link = &all->first, .destination = *destination};
    connection->credentials = rules_credentials(&connection->arena, all->dialer.rules, destination);
    connection->timer = evtimer_new(all->dialer.loop, on_event, connection);
    if (all->first)
        all->first->link = &connection->next;
    all->first = connection;
    all->count++;
    return connection;
}

/* A rule for an address allows whatever is there, so there is no name to hold the workload to. */
static void open_connection(struct connections *all, const struct destination *destination, int fd,
                            const struct workload_socket *socket)
{
    struct connection *connection = add_connection(all, destination);

    relay_start(&connection->relay, &connection->destination,
                destination->is_name ? INSPECT_FIRST_BYTES : INSPECTION_OVER, &all->pipes);
    connection->relay.delivery.socket = *socket;
    enter(connection, AWAITING_WORKLOAD);
    if (!peer_attach(&connection->relay.workload, fd, all->dialer.loop, on_event, connection))
        reset(connection, REASON_TOO_MANY_CONNECTIONS);
    else if (destination->is_name)
        await_workload(connection);
    else
        dial(connection);
}

static void admit(struct connections *all, int fd, const struct sockaddr_in *source)
{
    union socket_address original;
    socklen_t size = sizeof original.v4;

    if (getsockopt(fd, IPPROTO_IP, SO_ORIGINAL_DST, &original, &size) == 0) {
        const struct endpoint endpoint = endpoint_of(&original.any);
        const struct destination destination = names_destination(all->names, &endpoint);
        const enum network_reason reason = rules_judge_destination(all->dialer.rules, &destination);

        if (reason == REASON_NONE && all->count < all->most) {
            open_connection(all, &destination, fd,
                            &(struct workload_socket){all->diagnostics, *source, original.v4});
            return;
        }
        supervisor_report_denied(&destination, reason != REASON_NONE ? reason : REASON_TOO_MANY_CONNECTIONS);
    }
    peer_close(&(struct peer){.fd = fd}, true);
}

static void admit_waiting(struct connections *all, int most)
{
    while (most-- > 0) {
        union socket_address source = {0};
        socklen_t size = sizeof source.v4;
        const int fd = accept4(all->listener, &source.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd < 0)
            return;
        admit(all, fd, &source.v4);
    }
}

static void on_listener(int fd, short what, void *all)
{
    (void)fd, (void)what;
    admit_waiting(all, ACCEPTS_PER_TURN);
}

void connections_listen(struct connections *connections)
{
    event_add(event_new(connections->dialer.loop, connections->listener, EV_READ | EV_PERSIST, on_listener,
                        connections),
              NULL);
}

/* Returns whether there is nothing more to wait for. It may end the connection and free it. */
static bool settle(struct connection *connection, enum flush_order order)
{
    struct relay *relay = &connection->relay;
    const bool is_dialling = connection->stage == DIALLING;

    report_traffic(connection);
    relay->delivery.workload_has_closed |= order & FLUSH_LAST;

    const uint64_t pending = delivery_pending(relay);
    if (order & FLUSH_GIVE_UP) {
        if (pending > 0)
            supervisor_report_loss(&connection->destination,
                                   order & FLUSH_LAST ? LOSS_CUT_OFF : LOSS_LEFT_BEHIND, pending);
        return true;
    }
    if (is_dialling)
        return pending == 0 && clock_now_ms() >= connection->stage_since_ms + DIAL_GRACE_MS;
    if (pending == 0)
        return true;
    if (!delivery_has_stalled(relay))
        return false;
    give_up_on_stall(connection);
    return true;
}

/* A name has left even if no resolver has answered yet, so it belongs in the record. The gateway is killed
 * after the last flush, which resets every connection that is still open then. */
static void leave(struct connection *connection, enum flush_order order)
{
    struct relay *relay = &connection->relay;

    if (connection->stage == DIALLING && connection->dial.candidates.count == 0)
        supervisor_report_denied(&connection->destination, REASON_UNRESOLVED);
    else if (connection->stage == RELAYING && (order & FLUSH_LAST) && delivery_pending(relay) == 0)
        finish_and_report_loss(connection, !delivery_is_complete(relay));
}

bool connections_flush(struct connections *connections, enum flush_order order)
{
    bool settled = true;

    admit_waiting(connections, MAX_WAITING);
    for (struct connection *next = connections->first, *connection; (connection = next);) {
        next = connection->next;
        if (!settle(connection, order))
            settled = false;
    }
    for (struct connection *next = connections->first, *connection; settled && (connection = next);) {
        next = connection->next;
        leave(connection, order);
    }
    return settled;
}
