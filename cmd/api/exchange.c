/* Turns libmicrohttpd's callbacks into the run of a route. */
#include "cmd/api/exchange.h"

#include "base/clock.h"
#include "base/needed.h"
#include "base/text.h"
#include "cmd/api/head.h"
#include "cmd/api/tenants.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

void *exchange_begin(void *unused, const char *target, struct MHD_Connection *library)
{
    struct connection *connection =
        MHD_get_connection_info(library, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    const struct api_settings *settings = &connection->server->settings;
    struct exchange *exchange = needed(malloc(sizeof *exchange));

    (void)unused;
    *exchange = (struct exchange){
        .connection = connection, .library = library, .deadline_ms = connection_timeout(connection)};
    exchange->request = (struct request){.arena = &exchange->arena,
                                         .target = arena_strdup(&exchange->arena, target ? target : ""),
                                         .channel = connection->channel,
                                         .over_tcp = connection_is_tcp(connection),
                                         .is_https = settings->tls || settings->behind_proxy,
                                         .domain = settings->domain,
                                         .bases = settings->bases,
                                         .tenant = connection->uid};
    if (exchange->request.over_tcp && settings->tls)
        connection->tls = MHD_get_connection_info(library, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    connection->has_e2b_errors = exchange->request.over_tcp;
    (void)connection_await(connection, AWAIT_REST_OF_REQUEST, exchange->deadline_ms);
    return exchange;
}

static enum MHD_Result add_header(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
    struct request *request = context;

    (void)kind;
    LIST_PUSH(
        request->arena, request->headers,
        (struct pair){arena_strdup(request->arena, name), head_trim(request->arena, value ? value : "")});
    return MHD_YES;
}

static void take_head(struct exchange *exchange, const char *method, const char *version)
{
    struct request *request = &exchange->request;

    request->method = arena_strdup(request->arena, method);
    request->path = arena_strndup(request->arena, request->target, strcspn(request->target, "?"));
    (void)MHD_get_connection_values(exchange->library, MHD_HEADER_KIND, add_header, request);
    exchange->is_http_1_0 = text_equal(version, MHD_HTTP_VERSION_1_0);
    exchange->head_bytes =
        MHD_get_connection_info(exchange->library, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size;
    exchange->body_length = head_body_length(request);
}

static void run_route(void *context)
{
    struct exchange *exchange = context;

    exchange->connection->server->serve(&exchange->request);
}

static void start_route(struct exchange *exchange)
{
    exchange->is_over = !connection_await(exchange->connection, AWAIT_OTHER, NEVER);
    if (!exchange->is_over)
        coroutine_start(&exchange->connection->route, run_route, exchange);
}

/* libmicrohttpd calls this for the head, then for each piece of the body, and last with no piece. It closes
 * the connection after a response to the first call, so a request with no body is routed in the last. */
enum MHD_Result exchange_continue(void *unused, struct MHD_Connection *library, const char *path,
                                  const char *method, const char *version, const char *piece, size_t *length,
                                  void **context)
{
    struct exchange *exchange = *context;
    struct coroutine *route = &exchange->connection->route;

    (void)unused, (void)library, (void)path;
    if (!exchange->request.method) {
        take_head(exchange, method, version);
        if (exchange->body_length == 0)
            return MHD_YES;
        start_route(exchange);
    } else if (!piece) {
        exchange->body = BODY_COMPLETE;
        if (exchange->body_length == 0)
            start_route(exchange);
        else
            coroutine_resume(route);
    } else if (*length > 0) {
        exchange->body = BODY_ARRIVING;
        exchange->body_received += *length;
        exchange->piece = (struct bytes){(char *)piece, *length};
        *length = 0;
        coroutine_resume(route);
    }
    return coroutine_is_running(route) && !exchange->is_over ? MHD_YES : MHD_NO;
}

void exchange_end(void *unused, struct MHD_Connection *library, void **context,
                  enum MHD_RequestTerminationCode why)
{
    struct exchange *exchange = *context;

    (void)unused, (void)library, (void)why;
    if (!exchange)
        return;

    struct connection *connection = exchange->connection;
    exchange->is_over = true;
    coroutine_resume(&connection->route);
    free(exchange->whole_body.data);
    tenant_release(exchange->request.tenant, exchange->held_bytes);
    arena_free(&exchange->arena);
    free(exchange);
    *context = NULL;
    connection_set_on_stop(connection, STOP_AFTER_TIMEOUT);
    (void)connection_await(connection, AWAIT_NEXT_REQUEST,
                           connection_is_tcp(connection) ? clock_now_ms() + TCP_IDLE_MS
                                                         : connection_timeout(connection));
}

/* Once the exchange is over nothing would resume the route, so it must run to its end without yielding. */
void exchange_yield(struct exchange *exchange, enum awaited awaited, int64_t deadline_ms)
{
    if (!exchange->is_over && connection_await(exchange->connection, awaited, deadline_ms))
        coroutine_yield(&exchange->connection->route);
    else
        exchange->is_over = true;
    if (!connection_await(exchange->connection, AWAIT_OTHER, NEVER))
        exchange->is_over = true;
}

int64_t exchange_patience(const struct exchange *exchange)
{
    return exchange->is_endless ? NEVER : connection_timeout(exchange->connection);
}

void request_make_endless(struct request *request)
{
    exchange_of(request)->is_endless = true;
    connection_set_on_stop(exchange_of(request)->connection, STOP_AT_ONCE);
}

/* A client that only shuts its sending side cannot be told from one that has closed its connection. */
enum wait_result request_wait(struct request *request, int fd, short events, int64_t deadline_ms)
{
    struct exchange *exchange = exchange_of(request);
    struct pollfd fds[] = {{exchange->connection->socket, POLLRDHUP, 0}, {fd, events, 0}};

    if (exchange->is_over ||
        TEMP_FAILURE_RETRY(poll(fds, COUNT_OF(fds), clock_timeout_until(deadline_ms))) < 0 ||
        fds[0].revents) {
        exchange->is_over = true;
        return WAIT_ABANDONED;
    }
    return fds[1].revents ? WAIT_READY : WAIT_TIMED_OUT;
}
