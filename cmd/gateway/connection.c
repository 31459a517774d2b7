/* Takes each connection through its stages, and keeps the timeouts of each stage. */
#include "cmd/gateway/connection.h"

#include "base/clock.h"
#include "cmd/gateway/relay.h"
#include "cmd/gateway/socket_address.h"
#include "cmd/gateway/supervisor.h"

#include <linux/netfilter_ipv4.h>

/* Each turn of the event loop does little work, so that no connection starves the others. */
enum { ACCEPTS_PER_TURN = 32, STEPS_PER_TURN = 16, MAX_WAITING = 8192 };

enum {
    SILENCE_MS = 200,      /* after this, a silent workload is taken to be waiting for the server */
    WEB_SILENCE_MS = 3000, /* replaces SILENCE_MS on ports 80 and 443, where servers rarely speak first */
    GREETING_MS = 60000,   /* for a handshake, or to finish a hello or the head of a request */
    IDLE_MS = 3600000,
    DIAL_GRACE_MS = 1000,    /* how long a flush waits for a dial, to get its result into the receipt */
    DELIVERY_CHECK_MS = 100, /* the kernel gives no event when the last byte is acknowledged */
};

struct connection {
    struct arena arena; /* holds this struct too */
    struct connections *all;
    struct connection *next, **link;

    enum stage { AWAITING_WORKLOAD, DIALLING, SHAKING_HANDS, RELAYING } stage;
    struct destination destination;
    credential_list credentials;
    struct dial dial;
    struct relay relay;

    struct event *timer;
    int64_t stage_since_ms, active_at_ms;
    int64_t held_since_ms; /* NEVER unless the inspection is holding bytes back */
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

/* Ends the connection with a TCP reset. `reason` is REASON_NONE if that was no decision of the gateway's.
 * Bytes that the gateway denied, and those of an unfinished TLS handshake, are not reported as lost. */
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

/* Waits for more bytes from the workload. If the inspection is holding bytes back, its patience replaces
 * `deadline_ms`. When the time is up, the held bytes pass if they may, and otherwise the connection is
 * reset. */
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

/* Ends a connection whose relay is over. A closed socket could not tell whether its last bytes arrived, so
 * the server's socket stays open until they are acknowledged. */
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

/* This is the only place where requests are given credentials. It is reached only after the server's
 * certificate has been verified. */
static void carry_with_credentials(struct connection *connection)
{
    struct inspection *inspection = &connection->relay.inspection;

    inspection_free(inspection);
    inspection_start(inspection, &connection->destination, INSPECT_REQUESTS);
    inspection->requests.credentials = connection->credentials;
    enter(connection, RELAYING);
    carry(connection);
}

/* The handshake with the server comes first, so that a workload whose own handshake succeeds is connected to
 * the real server. A server that speaks no acceptable TLS counts as unreachable rather than unverified, since
 * network.caFile would not help. */
static void shake_hands(struct connection *connection)
{
    const int64_t deadline_ms = connection->stage_since_ms + GREETING_MS;
    struct relay *relay = &connection->relay;
    const enum io server = peer_shake_hands(&relay->server);
    const bool is_trusted = SSL_get_verify_result(relay->server.tls) == X509_V_OK;
    const bool verified = server == IO_MOVED && SSL_get0_peer_certificate(relay->server.tls) && is_trusted;
    const enum io io = verified ? peer_shake_hands(&relay->workload) : server;

    if (verified && io == IO_MOVED)
        carry_with_credentials(connection);
    else if (io == IO_BLOCKED && clock_now_ms() < deadline_ms)
        wake_at(connection, deadline_ms);
    else
        reset(connection, verified ? REASON_NONE : is_trusted ? REASON_UNREACHABLE : REASON_UNVERIFIED);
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

static void on_event(int fd, short what, void *context);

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

/* A dial is never cancelled, so that every name that is sent to a resolver ends up in the audit log. */
static void dial(struct connection *connection)
{
    enter(connection, DIALLING);
    connection->dial = (struct dial){.dialer = &connection->all->dialer,
                                     .destination = &connection->destination,
                                     .done = on_dialled,
                                     .context = connection};
    dial_start(&connection->dial);
}

/* The server is dialled only after the connection's first bytes have passed inspection, or after the workload
 * has stayed silent, as in a protocol where the server speaks first. A host that is due a credential speaks
 * HTTP, so there silence never leads to a dial. */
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

/* Each stage's function may end the connection and free it. */
static void on_event(int fd, short what, void *context)
{
    struct connection *connection = context;

    (void)fd, (void)what;
    if (connection->stage == AWAITING_WORKLOAD)
        await_workload(connection);
    else if (connection->stage == SHAKING_HANDS)
        shake_hands(connection);
    else if (connection->stage == RELAYING)
        carry(connection);
}

/* A connection to an address is not inspected: its rule allows whatever is there, so there is no name to hold
 * the workload to. */
static void open_connection(struct connections *all, const struct destination *destination, int fd,
                            const struct workload_socket *socket)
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

/* Returns whether the flush need not wait for this connection. It may end the connection and free it. */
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

/* The last step of a flush. A name that is still being resolved has already left the sandbox, so it is
 * recorded. After the last flush the gateway is killed, which would reset every open connection, so those
 * that have delivered everything are closed properly first. */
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
