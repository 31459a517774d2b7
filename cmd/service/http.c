/* Connections: accepting them, reading requests within bounds of size and time, and writing responses. */
#include "cmd/service/http.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/service/listener.h"
#include "cmd/service/report.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_HEADER_BYTES = 16384,
    MAX_AHEAD_BYTES = 65536, /* that a client may send while it waits for a response */
    IDLE_CONNECTIONS = 128,  /* for each tenant, beyond those that its jobs can account for */
    CHUNK_BYTES = 262144,
    ACCEPT_REST_US = 100000,
};

struct http_front {
    struct event *accepting, *resting;
    TAILQ_HEAD(, connection) connections;
};

static void hold_bytes(struct connection *connection, size_t bytes)
{
    connection->tenant->bytes += bytes - connection->bytes;
    connection->bytes = bytes;
}

static void connection_close(struct connection *connection)
{
    struct http_front *front = connection->service->front;

    if (connection->job)
        job_cancel(connection->service, connection->job);
    TAILQ_REMOVE(&front->connections, connection, link);
    hold_bytes(connection, 0);
    tenant_leave(connection->service, connection->tenant);
    bufferevent_free(connection->stream);
    event_free(connection->deadline);
    evbuffer_free(connection->body);
    free(connection);
}

/* It is for the whole of a request or a response, so a byte now and then does not put it off. */
static void set_deadline(struct connection *connection)
{
    const long ms = (long)connection->service->settings.timeout_ms;

    event_add(connection->deadline, &(struct timeval){ms / 1000, ms % 1000 * 1000});
}

void respond(struct connection *connection, struct response response)
{
    struct evbuffer *out = bufferevent_get_output(connection->stream);
    const size_t length = evbuffer_get_length(response.body);

    connection->last |= connection->phase != WORKING || connection->service->draining;
    evbuffer_add_printf(
        out, "HTTP/1.1 %u %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nConnection: %s\r\n%s\r\n",
        response.status, http_status_str(response.status), response.type ? response.type : "application/json",
        length, connection->last ? "close" : "keep-alive", response.headers ? response.headers : "");
    if (connection->parser.method != HTTP_HEAD)
        evbuffer_add_buffer(out, response.body);
    evbuffer_free(response.body);
    evbuffer_drain(connection->body, SIZE_MAX);
    hold_bytes(connection, length);
    connection->phase = WRITING;
    set_deadline(connection);
}

void respond_with_error(struct connection *connection, enum http_status status, const char *headers,
                        const char *message)
{
    OWNED_ARENA arena = {0};
    struct json_writer *writer = json_begin(&arena, JSON_ONE_LINE);
    struct evbuffer *body = needed(evbuffer_new());
    char *line = arena_strdup(&arena, message);

    text_make_printable(line);
    json_open_object(writer, NULL);
    json_put_string(writer, "error", line);
    json_close_object(writer);

    const struct bytes text = json_end(writer);
    evbuffer_add(body, text.data, text.length);
    if (status == HTTP_STATUS_TOO_MANY_REQUESTS)
        headers = "Retry-After: 1\r\n";
    respond(connection, (struct response){.status = status, .headers = headers, .body = body});
}

static void append(char *buffer, size_t size, const char *text, size_t length)
{
    const size_t used = strlen(buffer);

    text_format(buffer + used, size - used, "%.*s", (int)MIN(length, size), text);
}

static int take_target(http_parser *parser, const char *text, size_t length)
{
    struct connection *connection = parser->data;

    append(connection->target, sizeof connection->target, text, length);
    return 0;
}

static int take_header_name(http_parser *parser, const char *text, size_t length)
{
    struct connection *connection = parser->data;

    if (connection->in_value)
        connection->header[0] = '\0';
    connection->in_value = false;
    append(connection->header, sizeof connection->header, text, length);
    return 0;
}

/* HTTP defines one expectation alone. */
static int take_header_value(http_parser *parser, const char *text, size_t length)
{
    struct connection *connection = parser->data;

    (void)text, (void)length;
    connection->in_value = true;
    connection->expects |= strcasecmp(connection->header, "expect") == 0;
    return 0;
}

/* A small request is always read, so that a tenant can still ask how the server is. */
static int object_if_too_much(struct connection *connection, uint64_t more)
{
    const size_t so_far = evbuffer_get_length(connection->body);

    if (more > JSON_MAX_BYTES - so_far)
        connection->objection = HTTP_STATUS_PAYLOAD_TOO_LARGE;
    else if (more > 0 && connection->tenant->bytes + more > MAX_TENANT_BYTES)
        connection->objection = HTTP_STATUS_TOO_MANY_REQUESTS;
    return connection->objection ? -1 : 0;
}

static int end_headers(http_parser *parser)
{
    struct connection *connection = parser->data;

    if (object_if_too_much(connection, parser->flags & F_CONTENTLENGTH ? parser->content_length : 0) < 0)
        return -1;
    if (connection->expects && parser->http_minor > 0)
        evbuffer_add_printf(bufferevent_get_output(connection->stream), "HTTP/1.1 100 Continue\r\n\r\n");
    return 0;
}

static int take_body(http_parser *parser, const char *bytes, size_t length)
{
    struct connection *connection = parser->data;

    if (object_if_too_much(connection, length) < 0)
        return -1;
    hold_bytes(connection, connection->bytes + length);
    return evbuffer_add(connection->body, bytes, length);
}

static int end_request(http_parser *parser)
{
    struct connection *connection = parser->data;

    connection->phase = WORKING;
    connection->last = !http_should_keep_alive(parser) || parser->upgrade;
    http_parser_pause(parser, 1);
    return 0;
}

static void reject(struct connection *connection, enum http_errno problem)
{
    if (connection->objection == HTTP_STATUS_PAYLOAD_TOO_LARGE)
        respond_with_error(connection, connection->objection, NULL, "the body is larger than 16MiB");
    else if (connection->objection)
        respond_with_error(connection, connection->objection, NULL, TOO_MUCH_HELD);
    else
        respond_with_error(connection,
                           problem == HPE_HEADER_OVERFLOW ? HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE
                                                          : HTTP_STATUS_BAD_REQUEST,
                           NULL, http_errno_description(problem));
}

static void parse(struct connection *connection, struct evbuffer *in)
{
    static const http_parser_settings callbacks = {
        .on_url = take_target,
        .on_header_field = take_header_name,
        .on_header_value = take_header_value,
        .on_headers_complete = end_headers,
        .on_body = take_body,
        .on_message_complete = end_request,
    };
    const size_t length = evbuffer_get_length(in);

    if (connection->phase == AWAITING)
        set_deadline(connection);
    connection->phase = READING;
    evbuffer_drain(in, http_parser_execute(&connection->parser, &callbacks,
                                           (const char *)evbuffer_pullup(in, -1), length));
    if (connection->phase == WORKING) {
        event_del(connection->deadline);
        route(connection);
        if (connection->phase == WORKING) {
            evbuffer_drain(connection->body, SIZE_MAX);
            hold_bytes(connection, 0);
        }
    } else if (HTTP_PARSER_ERRNO(&connection->parser) != HPE_OK) {
        reject(connection, HTTP_PARSER_ERRNO(&connection->parser));
    }
}

/* Reading never stops, because that is how a client's hanging up is noticed. */
static void hear_client(struct bufferevent *stream, void *context)
{
    struct connection *connection = context;
    struct evbuffer *in = bufferevent_get_input(stream);

    if (connection->phase <= READING && evbuffer_get_length(in) > 0)
        parse(connection, in);
    if (connection->last)
        evbuffer_drain(in, SIZE_MAX);
    else if (evbuffer_get_length(in) > MAX_AHEAD_BYTES)
        connection_close(connection);
}

static void await_request(struct connection *connection)
{
    http_parser_init(&connection->parser, HTTP_REQUEST);
    connection->parser.data = connection;
    connection->target[0] = connection->header[0] = '\0';
    connection->in_value = connection->expects = false;
    connection->phase = AWAITING;
    set_deadline(connection);
}

/* A client that is still sending would get an error in place of the response if the socket were closed. */
static void finish_response(struct bufferevent *stream, void *context)
{
    struct connection *connection = context;

    if (connection->phase != WRITING)
        return;
    hold_bytes(connection, 0);
    if (connection->service->draining) {
        connection_close(connection);
    } else if (connection->last) {
        connection->phase = LINGERING;
        (void)shutdown(bufferevent_getfd(stream), SHUT_WR);
    } else {
        await_request(connection);
        hear_client(stream, connection);
    }
}

static void hear_of_end(struct bufferevent *stream, short what, void *connection)
{
    (void)stream, (void)what;
    connection_close(connection);
}

static void time_out(int fd, short what, void *context)
{
    struct connection *connection = context;

    (void)fd, (void)what;
    if (connection->phase == READING)
        respond_with_error(connection, HTTP_STATUS_REQUEST_TIMEOUT, NULL,
                           "the request did not arrive in time");
    else
        connection_close(connection);
}

static void connection_open(struct service *service, struct tenant *tenant, int fd)
{
    struct http_front *front = service->front;
    struct connection *connection = needed(malloc(sizeof *connection));

    *connection = (struct connection){
        .service = service,
        .tenant = tenant,
        .stream = needed(bufferevent_socket_new(service->loop, fd, BEV_OPT_CLOSE_ON_FREE)),
        .deadline = needed(evtimer_new(service->loop, time_out, connection)),
        .body = needed(evbuffer_new()),
    };
    TAILQ_INSERT_TAIL(&front->connections, connection, link);
    bufferevent_setcb(connection->stream, hear_client, finish_response, hear_of_end, connection);
    bufferevent_set_max_single_write(connection->stream, CHUNK_BYTES);
    bufferevent_enable(connection->stream, EV_READ | EV_WRITE);
    await_request(connection);
}

/* In one write and with no state, so that connections beyond a tenant's share cost nothing. */
static void turn_away(struct service *service, int fd)
{
    static const char response[] = "HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/json\r\n"
                                   "Retry-After: 1\r\nConnection: close\r\n\r\n"
                                   "{\"error\":\"this user has too many connections\"}\n";

    service->counters.turned_away++;
    (void)!write(fd, response, sizeof response - 1);
}

static void accept_client(int listener, short what, void *context)
{
    struct service *service = context;
    struct http_front *front = service->front;
    OWNED_FD fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct ucred peer;

    (void)what;
    if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
        event_del(front->accepting);
        event_add(front->resting, &(struct timeval){0, ACCEPT_REST_US});
    }
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return;

    struct tenant *tenant = tenant_join(service, peer.uid);
    if (tenant->connections <= IDLE_CONNECTIONS + 2 * (tenant->running + tenant->queued)) {
        connection_open(service, tenant, fd_take(&fd));
        return;
    }
    turn_away(service, fd);
    tenant_leave(service, tenant);
}

static void accept_again(int fd, short what, void *front)
{
    (void)fd, (void)what;
    event_add(((struct http_front *)front)->accepting, NULL);
}

/* A request that has begun to arrive is still served. systemd's socket stays, for the next server. */
static void stop(struct service *service)
{
    struct http_front *front = service->front;
    struct connection *next = TAILQ_FIRST(&front->connections);

    event_del(front->resting);
    event_del(front->accepting);
    if (service->settings.socket)
        (void)unlink(service->settings.socket);
    (void)close(event_get_fd(front->accepting));
    for (struct connection *connection = next; connection; connection = next) {
        next = TAILQ_NEXT(connection, link);
        if (connection->phase == AWAITING || connection->phase == LINGERING)
            connection_close(connection);
    }
}

/* Each sandbox sets its own limit, so none inherits this. */
static void allow_many_descriptors(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) < 0)
        log_warning("the limit on open files could not be raised");
}

bool http_open(struct service *service, struct error *err)
{
    const int listener = listener_open(service, err);

    if (listener < 0)
        return false;
    allow_many_descriptors();
    http_parser_set_max_header_size(MAX_HEADER_BYTES);

    struct http_front *front = needed(malloc(sizeof *front));
    front->accepting =
        needed(event_new(service->loop, listener, EV_READ | EV_PERSIST, accept_client, service));
    front->resting = needed(evtimer_new(service->loop, accept_again, front));
    TAILQ_INIT(&front->connections);
    service->front = front;
    service->report = report_for_http;
    service->stop = stop;
    return event_add(front->accepting, NULL) == 0 || fail(err, "watch the socket");
}
