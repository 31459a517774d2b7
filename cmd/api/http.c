#include "cmd/api/http.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/needed.h"
#include "base/unix_message.h"
#include "cmd/api/routes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/eventfd.h>
#include <sys/param.h>

/* libmicrohttpd refuses a head that does not fit its buffer itself, in HTML. The buffer is well above the
 * limit so that a head which is only somewhat too large gets an error in JSON. */
enum { MAX_HEAD_BYTES = 16384, LIBRARY_BUFFER_BYTES = 131072 };

static void refuse(struct http_connection *connection, unsigned status, const char *message)
{
    http_refuse(connection->socket, status, message);
    http_enter(connection, CLOSING);
}

/* A request with no body is always read, so that a tenant at the limit can still ask how the server is. */
static void check_room(struct http_connection *connection, uint64_t more)
{
    const struct http_connection *each = NULL;
    size_t held = 0;

    TAILQ_FOREACH (each, &connection->server->connections, link)
        held += each->uid == connection->uid ? each->held_bytes : 0;
    if (more > JSON_MAX_BYTES - connection->body.length)
        refuse(connection, MHD_HTTP_CONTENT_TOO_LARGE, "the body is larger than 16MiB");
    else if (more > 0 && held + more > MAX_TENANT_BYTES)
        refuse(connection, MHD_HTTP_TOO_MANY_REQUESTS, TOO_MUCH_HELD);
}

/* Counts the headers that say where the body ends. An encoding other than "chunked" counts as too many. */
static enum MHD_Result count_framings(void *count, enum MHD_ValueKind kind, const char *name,
                                      const char *value)
{
    (void)kind;
    if (strcasecmp(name, "Transfer-Encoding") == 0)
        *(unsigned *)count += strcasecmp(value, "chunked") == 0 ? 1 : 2;
    *(unsigned *)count += strcasecmp(name, "Content-Length") == 0;
    return MHD_YES;
}

/* If the body's end were ambiguous, a proxy in front could see other requests than the server does. */
static void check_head(struct http_connection *connection)
{
    const char *length = MHD_lookup_connection_value(connection->library, MHD_HEADER_KIND, "Content-Length");
    const union MHD_ConnectionInfo *head =
        MHD_get_connection_info(connection->library, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);
    unsigned framings = 0;

    (void)MHD_get_connection_values(connection->library, MHD_HEADER_KIND, count_framings, &framings);
    connection->phase = READING_BODY;
    if (head->header_size > MAX_HEAD_BYTES)
        refuse(connection, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE, "the headers are larger than 16KiB");
    else if (framings > 1)
        refuse(connection, MHD_HTTP_BAD_REQUEST, "send either one Content-Length or a chunked body");
    else if (length)
        check_room(connection, strtoull(length, NULL, 10));
}

/* libmicrohttpd calls this for the head, then for each piece of the body, which may be empty, and last with
 * no piece. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *library, const char *path,
                                  const char *method, const char *version, const char *piece, size_t *length,
                                  void **context)
{
    struct http_connection *connection = *context;

    (void)server, (void)library, (void)version;
    if (connection->phase == READING_HEAD) {
        check_head(connection);
    } else if (connection->phase == READING_BODY && !piece) {
        route_request(connection, method, path);
    } else if (connection->phase == READING_BODY) {
        check_room(connection, *length);
        buffer_add(&connection->body, piece, *length);
        connection->held_bytes += *length;
    }
    *length = 0;
    return connection->phase == CLOSING ? MHD_NO : MHD_YES;
}

/* What this returns is the context of the request's other callbacks. */
static void *on_request_line(void *server, const char *target, struct MHD_Connection *library)
{
    struct http_connection *connection =
        MHD_get_connection_info(library, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

    (void)server, (void)target;
    if (connection->phase == IDLE)
        http_enter(connection, READING_HEAD);
    return connection;
}

static void on_request_end(void *server, struct MHD_Connection *library, void **context,
                           enum MHD_RequestTerminationCode why)
{
    struct http_connection *connection = *context;

    (void)server, (void)library, (void)why;
    free(buffer_take(&connection->body).data);
    connection->held_bytes = 0;
    if (connection->launcher_counts_response)
        service_send(connection->channel, &(struct api_request){.kind = API_DELIVERED},
                     sizeof(struct api_request), -1);
    connection->launcher_counts_response = false;
    if (connection->phase == WRITING)
        http_enter(connection, IDLE);
}

/* A client that is still sending would get an error in place of its response if the socket were closed. So
 * the socket outlives libmicrohttpd's copy, and what arrives on it is discarded until the client closes. */
static void on_connection(void *context, struct MHD_Connection *library, void **socket_context,
                          enum MHD_ConnectionNotificationCode event)
{
    const struct http_server *server = context;

    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *socket_context = TAILQ_LAST(&server->connections, http_connections);

    struct http_connection *connection = *socket_context;
    connection->library = event == MHD_CONNECTION_NOTIFY_STARTED ? library : NULL;
    http_enter(connection, connection->library ? IDLE : CLOSING);
}

static void connection_add(struct http_server *server, uid_t uid, int channel)
{
    struct http_connection *connection = needed(malloc(sizeof *connection));
    const struct sockaddr unnamed = {.sa_family = AF_UNIX};

    *connection = (struct http_connection){.server = server, .uid = uid, .socket = -1, .channel = channel};
    TAILQ_INSERT_TAIL(&server->connections, connection, link);
    (void)unix_receive(channel, &(char){0}, 1, &connection->socket);

    /* Some releases of libmicrohttpd call on_connection only in the next run, which must therefore come while
     * this connection is still the last in the list. */
    const int copy = fcntl(connection->socket, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && MHD_add_connection(server->daemon, copy, &unnamed, sizeof unnamed) == MHD_YES)
        (void)MHD_run(server->daemon);
}

static void connection_free(struct http_connection *connection)
{
    struct http_server *server = connection->server;

    if (server->parser.connection == connection)
        server->parser.connection = NULL;
    TAILQ_REMOVE(&server->connections, connection, link);
    fd_close(&connection->socket);
    fd_close(&connection->channel);
    free(connection->body.data);
    free(connection);
}

static void hear_control(struct http_server *server)
{
    OWNED_FD fd = -1;
    struct api_client client;

    if (unix_receive(server->control, &client, sizeof client, &fd) != sizeof client)
        server->control = -1;
    else if (client.turned_away)
        http_refuse(fd, MHD_HTTP_TOO_MANY_REQUESTS, "this user has too many connections");
    else
        connection_add(server, client.uid, fd_take(&fd));
}

/* libmicrohttpd does not watch a suspended connection, so hang-ups are watched here. A client that only shuts
 * its sending side gives up its execution, but still gets a response that needs none or is on its way. */
static short socket_events(const struct http_connection *connection)
{
    if (!connection->library)
        return POLLIN;
    return connection->phase == ASKING || connection->phase == WRITING ? 0 : POLLRDHUP;
}

/* Returns false once nothing more will come. */
static bool discard_input(int socket)
{
    char discarded[65536];
    const ssize_t got = read(socket, discarded, sizeof discarded);

    return got > 0 || (got < 0 && errno == EAGAIN);
}

/* While the server finishes, it still serves a request that has begun to arrive, but waits for no other. */
static void attend(struct http_connection *connection, short on_socket, short on_channel)
{
    const bool late = clock_now_ms() >= connection->deadline_ms;
    const bool finishing = connection->server->control < 0;

    if (!connection->library) {
        if (late || finishing || on_channel || !discard_input(connection->socket))
            connection_free(connection);
    } else if (late && (connection->phase == READING_HEAD || connection->phase == READING_BODY)) {
        refuse(connection, MHD_HTTP_REQUEST_TIMEOUT, "the request did not arrive in time");
    } else if (late || (on_socket & (socket_events(connection) | POLLHUP | POLLERR)) ||
               (finishing && connection->phase == IDLE)) {
        http_drop(connection);
    } else if (on_channel) {
        route_hear_launcher(connection);
    }
}

void http_step(struct http_server *server, bool wait)
{
    enum { CONTROL, PARSER, LIBRARY, FIRST_CONNECTION };
    OWNED_ARENA arena = {0};
    LIST(struct pollfd) fds = {0};
    struct http_connection *connection = NULL;
    MHD_UNSIGNED_LONG_LONG library_ms = 0;

    /* libmicrohttpd has no timeouts of its own here, so it names one only when it has work left. */
    int64_t until_ms =
        wait && !server->resumed && MHD_get_timeout(server->daemon, &library_ms) == MHD_NO ? NEVER : 0;

    LIST_PUSH(&arena, fds, (struct pollfd){server->control, POLLIN, 0});
    LIST_PUSH(&arena, fds, (struct pollfd){server->parser.finished, POLLIN, 0});
    LIST_PUSH(
        &arena, fds,
        (struct pollfd){MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0});
    TAILQ_FOREACH (connection, &server->connections, link) {
        LIST_PUSH(&arena, fds, (struct pollfd){connection->socket, socket_events(connection), 0});
        LIST_PUSH(&arena, fds, (struct pollfd){connection->channel, POLLIN, 0});
        until_ms = MIN(until_ms, connection->deadline_ms);
    }
    (void)poll(fds.items, fds.count, clock_timeout_until(until_ms));
    server->resumed = false;
    (void)MHD_run(server->daemon);
    if (fds.items[PARSER].revents)
        route_hear_parser(server);
    if (fds.items[CONTROL].revents)
        hear_control(server);

    /* A connection that has just been added is last in the list, and has no entries in `fds`. */
    struct http_connection *next = TAILQ_FIRST(&server->connections);
    for (size_t i = FIRST_CONNECTION; i < fds.count; i += 2) {
        connection = next;
        next = TAILQ_NEXT(connection, link);
        attend(connection, fds.items[i].revents, fds.items[i + 1].revents);
    }
}

/* No route has an escape in it. Decoded, "/healthz%00x" would end at the NUL and pass for "/healthz". */
static size_t keep_escapes(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context, (void)connection;
    return strlen(text);
}

bool http_open(struct http_server *server, struct error *err)
{
    TAILQ_INIT(&server->connections);
    server->parser.finished = eventfd(0, EFD_CLOEXEC);
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_SUPPRESS_DATE_NO_CLOCK,
        0, NULL, NULL, on_request, server,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, server,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, on_request_end, server,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT_MAX,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)LIBRARY_BUFFER_BYTES,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_END);
    /* clang-format on */
    return (server->parser.finished >= 0 && server->daemon) || fail_errno(err, "start the HTTP server");
}
