/* Each request has a connection of its own to the port, through OPERATION_CONNECT. One piece is held at a
 * time, so whichever side is slower sets the pace. */
#include "cmd/api/proxy.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/parts.h"
#include "base/text.h"
#include "cmd/api/e2b/envd.h"
#include "cmd/api/exchange.h"
#include "cmd/api/head.h"
#include "cmd/api/launcher.h"
#include "cmd/api/proxy_message.h"
#include "libcontainer-c/protocol/operation.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>

struct proxy {
    struct request *request;
    struct connection *connection;
    int warden;
    bool is_authenticated;
    bool takes_input; /* the server still reads what the client sends */
    struct port_response response;
    struct session_message message;
};

/* The functions below return false once the proxy has nothing more to do. */

static bool take_head(void *context, const struct port_head *head)
{
    struct proxy *proxy = context;
    struct request *request = proxy->request;
    const bool switches = head->status == MHD_HTTP_SWITCHING_PROTOCOLS;
    const bool is_open_ended = switches || head->length == UNKNOWN_LENGTH;

    if (is_open_ended && proxy->is_authenticated)
        request_make_endless(request);
    else if (is_open_ended)
        connection_set_on_stop(proxy->connection, STOP_AT_ONCE);
    FOR_EACH (header, head->headers)
        respond_header(request, header->key, header->value);
    if (!switches)
        return stream_begin(request, head->status, NULL, head->length);
    respond_header(request, "Connection", "Upgrade");
    respond_header(request, "Upgrade", "websocket");
    return stream_switch_protocols(request);
}

static bool take_body(void *context, const char *bytes, size_t length)
{
    return stream_write(((struct proxy *)context)->request, bytes, length);
}

static void respond_to_failure(const struct proxy *proxy, const struct session_end *end)
{
    struct request *request = proxy->request;

    if (end->status != SESSION_OPERATION)
        envd_respond_end(request, end);
    else if (end->error.code == ECONNREFUSED)
        respond_error(request, MHD_HTTP_BAD_GATEWAY,
                      "The sandbox is running but port is not open: nothing listens on %u",
                      request->address.port);
    else
        respond_error(request, MHD_HTTP_BAD_GATEWAY, "the connection to port %u failed: %s",
                      request->address.port, end->error.message);
}

/* Takes one message from the warden. Once the response has begun, an error can only break it off. */
static bool hear_port(struct proxy *proxy)
{
    struct session_message *message = &proxy->message;

    session_receive(proxy->warden, message);
    if (message->kind == SESSION_STDOUT) {
        port_response_add(&proxy->response, message->payload);
    } else if (message->kind == SESSION_END && message->end.status == SESSION_DONE) {
        port_response_add(&proxy->response, part_of_text(""));
    } else if (message->kind == SESSION_END) {
        respond_to_failure(proxy, &message->end);
        return false;
    }
    return port_response_wants_more(&proxy->response);
}

/* Waits until the client or the warden has one of these events, or the port has sent something, which it
 * passes on. It must: a server that cannot write its response may stop reading the request. `*is_ready` says
 * whether one of the events has come. */
static bool step(struct proxy *proxy, short client_events, short warden_events, bool *is_ready)
{
    /* A WebSocket's client may close while its last frames are still to be read. */
    const short hang_up = proxy->response.progress == RESPONSE_SWITCHED ? 0 : POLLRDHUP;
    struct pollfd fds[] = {{proxy->connection->socket, (short)(client_events | hang_up), 0},
                           {proxy->warden, (short)(warden_events | POLLIN), 0}};
    const long ready =
        TEMP_FAILURE_RETRY(poll(fds, COUNT_OF(fds), proxy->is_authenticated ? -1 : TCP_IDLE_MS));

    if (ready == 0)
        respond_error(proxy->request, MHD_HTTP_GATEWAY_TIMEOUT, "port %u has been silent for %d seconds",
                      proxy->request->address.port, TCP_IDLE_MS / 1000);
    if (ready <= 0 || (fds[0].revents & ~client_events)) {
        exchange_of(proxy->request)->is_over = true;
        return false;
    }
    *is_ready = fds[0].revents || (fds[1].revents & warden_events);
    return !(fds[1].revents & ~warden_events) || hear_port(proxy);
}

static bool wait_for(struct proxy *proxy, short client_events, short warden_events)
{
    for (bool is_ready = false; !is_ready;)
        if (!step(proxy, client_events, warden_events, &is_ready))
            return false;
    return true;
}

/* A server may answer and close without reading all, so a failure to send is not yet the request's. */
static bool send_to_port(struct proxy *proxy, struct bytes bytes)
{
    for (size_t sent = 0; sent < bytes.length && proxy->takes_input; sent += MAX_SESSION_PAYLOAD) {
        if (!wait_for(proxy, 0, POLLOUT))
            return false;
        proxy->takes_input = session_send(proxy->warden, SESSION_INPUT, bytes.data + sent,
                                          MIN(bytes.length - sent, MAX_SESSION_PAYLOAD));
    }
    return true;
}

/* Each piece is copied, because the start of the response may reuse its memory while it is being sent. */
static bool send_body(struct proxy *proxy)
{
    const bool is_chunked = head_body_length(proxy->request) == UNKNOWN_LENGTH;
    struct bytes piece;

    do {
        OWNED_ARENA arena = {0};

        if (!request_read(proxy->request, &piece))
            return false;

        const struct bytes copy =
            is_chunked ? head_make_chunk(&arena, piece)
                       : (struct bytes){arena_strndup(&arena, piece.data, piece.length), piece.length};
        if (!send_to_port(proxy, copy))
            return false;
    } while (piece.length > 0 && proxy->takes_input);
    return true;
}

/* When the client closes, the server gets the service's timeout to take what is left and to close too. */
static void carry_websocket(struct proxy *proxy)
{
    char *room = arena_alloc(proxy->request->arena, MAX_SESSION_PAYLOAD, 1);

    for (ssize_t got; (got = connection_receive(proxy->connection, room, MAX_SESSION_PAYLOAD)) != 0;)
        if (!(got < 0 ? wait_for(proxy, POLLIN, 0) : send_to_port(proxy, (struct bytes){room, (size_t)got})))
            return;

    const int64_t deadline_ms = connection_timeout(proxy->connection);
    if (!wait_for(proxy, 0, POLLOUT) || !session_send(proxy->warden, SESSION_INPUT_END, NULL, 0))
        return;
    while (clock_now_ms() < deadline_ms &&
           poll(&(struct pollfd){proxy->warden, POLLIN, 0}, 1, clock_timeout_until(deadline_ms)) > 0 &&
           hear_port(proxy))
        continue;
}

static void carry(struct proxy *proxy)
{
    const struct bytes head = proxy_request_head(proxy->request);

    /* The port is not listened to before the body's first piece has been read: libmicrohttpd would discard
     * the body of a request that is answered before that. */
    proxy->takes_input = session_send(proxy->warden, SESSION_INPUT, head.data, head.length);
    if (!send_body(proxy))
        return;
    while (proxy->response.progress != RESPONSE_SWITCHED)
        if (!step(proxy, 0, 0, &(bool){false}))
            return;
    carry_websocket(proxy);
}

static struct api_credential credential_in(const struct request *request)
{
    const char *traffic_token = request_header(request, TRAFFIC_TOKEN_HEADER);
    const char *access_token = request_header(request, ACCESS_TOKEN_HEADER);

    if (traffic_token)
        return credential_of(CREDENTIAL_TRAFFIC_TOKEN, traffic_token);
    if (access_token)
        return credential_of(CREDENTIAL_ACCESS_TOKEN, access_token);
    return credential_of(CREDENTIAL_KEY, head_api_key(request));
}

/* Returns a connection to the warden, on which the operation has been asked for, or -1. */
static int connect_to_port(struct request *request, bool *is_authenticated)
{
    const char *words[] = {OPERATION_CONNECT, arena_format(request->arena, "%u", request->address.port)};
    const struct session_request question = {ASK_OPERATE, .args = STRINGS_OF(words), .has_stdin = true};
    struct api_answer answer;
    OWNED_FD warden = launcher_open(request->channel, credential_in(request), request->address.sandbox,
                                    (uint16_t)request->address.port, &answer);

    *is_authenticated = warden >= 0 && answer.is_authenticated;
    if (warden < 0 && answer.kind == ANSWER_UNAUTHENTICATED)
        respond_error(request, MHD_HTTP_FORBIDDEN, "%s", answer.error.message);
    else if (warden < 0)
        envd_respond_failure(request, envd_failure_of_answer(request->arena, &answer));
    else if (!session_ask(warden, &question, &answer.error))
        respond_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "%s", answer.error.message);
    else
        return fd_take(&warden);
    return -1;
}

void proxy_serve(struct request *request)
{
    if (text_equal(request->method, "CONNECT")) {
        respond_error(request, MHD_HTTP_NOT_IMPLEMENTED, "CONNECT is not passed to a sandbox's port");
        return;
    }
    bool is_authenticated = false;
    OWNED_FD warden = connect_to_port(request, &is_authenticated);
    if (warden < 0)
        return;

    struct proxy *proxy = arena_alloc(request->arena, 1, sizeof *proxy);
    proxy->request = request;
    proxy->connection = exchange_of(request)->connection;
    proxy->warden = warden;
    proxy->is_authenticated = is_authenticated;
    port_response_begin(&proxy->response, request, (struct port_response_sink){take_head, take_body, proxy});
    carry(proxy);
    if (proxy->response.progress == RESPONSE_COMPLETE)
        stream_end(request);
    else if (proxy->response.progress == RESPONSE_FAILED)
        respond_error(request, MHD_HTTP_BAD_GATEWAY, "port %u gave no valid response: %s",
                      request->address.port, proxy->response.problem);
}
