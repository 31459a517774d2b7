#include "cmd/api/http.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/needed.h"
#include "base/unix_message.h"
#include "cmd/api/exchange.h"
#include "cmd/api/router.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

/* libmicrohttpd refuses a head that does not fit its buffer itself, in HTML. The buffer is well above the
 * limit so that a head which is only somewhat too large gets an error in JSON. */
enum { LIBRARY_BUFFER_BYTES = 131072 };

/* Routes have stacks of their own, so a thread's is only for libmicrohttpd and GnuTLS. */
enum { THREAD_STACK_BYTES = 512 << 10 };

enum { KEEPALIVE_IDLE_SECONDS = 60, KEEPALIVE_INTERVAL_SECONDS = 15 };

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* Only a connection's own thread may use its TLS session, so a client that speaks TLS is told nothing. */
static void refuse(const struct http_server *server, uid_t uid, int socket, struct bytes response)
{
    if (uid == NO_UID && server->settings.tls) {
        (void)shutdown(socket, SHUT_RDWR);
        return;
    }
    (void)!fd_write_all(socket, response.data, response.length);
    (void)shutdown(socket, SHUT_WR);
}

/* A client that is still sending would get an error in place of its response if the socket were closed. So
 * the socket outlives libmicrohttpd's copy, and what arrives on it is discarded until the client closes. */
static void on_connection(void *context, struct MHD_Connection *library, void **socket_context,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = context;
    struct connection *connection = *socket_context;

    pthread_mutex_lock(&server->lock);
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        const int socket = MHD_get_connection_info(library, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

        TAILQ_FOREACH (connection, &server->connections, link)
            if (connection->library_socket == socket)
                break;
        *socket_context = connection;
    } else {
        connection->lingers = true;
        connection->deadline_ms = connection_timeout(connection);
        (void)eventfd_write(server->wake, 1);
    }
    pthread_mutex_unlock(&server->lock);
}

/* Without the probes, the thread of an endless stream would outlive a client whose machine has vanished. */
static void tune_tcp(int socket)
{
    (void)setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    (void)setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    (void)setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_SECONDS}, sizeof(int));
    (void)setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_INTERVAL_SECONDS}, sizeof(int));
}

/* The caller holds the lock. */
static void connection_free(struct connection *connection)
{
    TAILQ_REMOVE(&connection->server->connections, connection, link);
    fd_close(&connection->socket);
    fd_close(&connection->channel);
    coroutine_free(&connection->route);
    free(connection);
}

/* It goes first in the list, where on_connection finds it ahead of an older one whose descriptor had the same
 * number. */
static void connection_add(struct http_server *server, uid_t uid, int channel)
{
    struct connection *connection = needed(calloc(1, sizeof *connection));
    const struct sockaddr unnamed = {.sa_family = uid == NO_UID ? AF_INET : AF_UNIX};

    connection->server = server;
    connection->uid = uid;
    connection->channel = channel;
    connection->deadline_ms = connection_timeout(connection);
    (void)unix_receive(channel, &(char){0}, 1, &connection->socket);
    connection->library_socket = fcntl(connection->socket, F_DUPFD_CLOEXEC, 0);
    if (connection_is_tcp(connection))
        tune_tcp(connection->socket);
    pthread_mutex_lock(&server->lock);
    TAILQ_INSERT_HEAD(&server->connections, connection, link);
    pthread_mutex_unlock(&server->lock);

    struct MHD_Daemon *daemon = connection_is_tcp(connection) ? server->tcp_daemon : server->unix_daemon;
    if (connection->library_socket >= 0 &&
        MHD_add_connection(daemon, connection->library_socket, &unnamed, sizeof unnamed) == MHD_YES)
        return;
    pthread_mutex_lock(&server->lock);
    connection_free(connection);
    pthread_mutex_unlock(&server->lock);
}

static void hear_control(struct http_server *server)
{
    OWNED_ARENA arena = {0};
    OWNED_FD fd = -1;
    struct api_client client;

    if (unix_receive(server->control, &client, sizeof client, &fd) != sizeof client)
        server->stop_deadline_ms = clock_now_ms() + (int64_t)server->settings.timeout_ms;
    else if (client.turned_away)
        refuse(server, client.uid, fd,
               response_refusal(&arena, client.uid == NO_UID, MHD_HTTP_TOO_MANY_REQUESTS,
                                "this user has too many connections"));
    else
        connection_add(server, client.uid, fd_take(&fd));
}

/* While the server stops, it still serves a request that has begun to arrive, but waits for no other. */
static int64_t deadline_of(const struct connection *connection)
{
    const struct http_server *server = connection->server;

    if (!http_is_stopping(server) || (connection->is_cut && connection->deadline_ms == NEVER))
        return connection->deadline_ms;
    if (connection->lingers || connection->awaited == AWAIT_NEXT_REQUEST ||
        connection->on_stop == STOP_AT_ONCE)
        return 0;
    if (connection->on_stop == STOP_WHEN_DONE)
        return connection->deadline_ms;
    return MIN(connection->deadline_ms, server->stop_deadline_ms);
}

/* The connection's thread notices the shutdown, wherever it waits. A client that gets a 408 has another
 * timeout in which to read it. */
static void cut(struct connection *connection)
{
    OWNED_ARENA arena = {0};

    if (connection->awaited == AWAIT_REST_OF_REQUEST && connection->on_stop != STOP_AT_ONCE) {
        refuse(connection->server, connection->uid, connection->socket,
               response_refusal(&arena, connection->has_e2b_errors, MHD_HTTP_REQUEST_TIMEOUT,
                                "the request did not arrive in time"));
        connection->deadline_ms = connection_timeout(connection);
    } else {
        (void)shutdown(connection->socket, SHUT_RDWR);
        connection->deadline_ms = NEVER;
    }
    connection->awaited = AWAIT_OTHER;
    connection->is_cut = true;
}

/* Returns false once nothing more will come. */
static bool discard_input(int socket)
{
    char discarded[65536];
    const ssize_t got = read(socket, discarded, sizeof discarded);

    return got > 0 || (got < 0 && errno == EAGAIN);
}

typedef LIST(struct pollfd) poll_list;

/* Ends the connections that are late or finished, and adds the sockets of those that linger to `fds`. Returns
 * false if no connection is left. */
static bool look_at_connections(struct arena *arena, struct http_server *server, poll_list *fds)
{
    const int64_t now_ms = clock_now_ms();

    pthread_mutex_lock(&server->lock);
    server->next_look_ms = NEVER;

    struct connection *next = TAILQ_FIRST(&server->connections);
    for (struct connection *connection = next; connection; connection = next) {
        const bool is_late = now_ms >= deadline_of(connection);

        next = TAILQ_NEXT(connection, link);
        if (connection->lingers && (is_late || !discard_input(connection->socket))) {
            connection_free(connection);
            continue;
        }
        if (connection->lingers)
            LIST_PUSH(arena, *fds, (struct pollfd){connection->socket, POLLIN, 0});
        else if (is_late)
            cut(connection);
        server->next_look_ms = MIN(server->next_look_ms, deadline_of(connection));
    }

    const bool any_left = !TAILQ_EMPTY(&server->connections);
    pthread_mutex_unlock(&server->lock);
    return any_left;
}

void http_run(struct http_server *server)
{
    enum { WAKE, CONTROL };

    for (;;) {
        OWNED_ARENA arena = {0};
        const bool is_stopping = http_is_stopping(server);
        poll_list fds = {0};

        LIST_PUSH(&arena, fds, (struct pollfd){server->wake, POLLIN, 0});
        LIST_PUSH(&arena, fds, (struct pollfd){is_stopping ? -1 : server->control, POLLIN, 0});
        if (!look_at_connections(&arena, server, &fds) && is_stopping)
            return;
        (void)poll(fds.items, fds.count, clock_timeout_until(server->next_look_ms));
        if (fds.items[WAKE].revents)
            (void)eventfd_read(server->wake, &(eventfd_t){0});
        if (fds.items[CONTROL].revents)
            hear_control(server);
    }
}

/* The router decodes the target, and a sandbox's port gets it as it is. Left to itself, libmicrohttpd 1.0
 * would refuse some escapes. */
static size_t keep_escapes(void *unused, struct MHD_Connection *library, char *text)
{
    (void)unused, (void)library;
    return strlen(text);
}

static struct MHD_Daemon *start_daemon(struct http_server *server, const struct tls_identity *identity)
{
    const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                           MHD_USE_NO_LISTEN_SOCKET | MHD_USE_SUPPRESS_DATE_NO_CLOCK;
    const struct MHD_OptionItem none[] = {{.option = MHD_OPTION_END}};
    const struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, identity ? identity->certificate.data : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, identity ? identity->private_key.data : NULL},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (char *)TLS_PRIORITIES},
        {.option = MHD_OPTION_END},
    };

    /* clang-format off */
    return MHD_start_daemon(
        identity ? flags | MHD_USE_TLS : flags, 0, NULL, NULL, exchange_continue, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, exchange_begin, NULL,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_end, NULL,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT_MAX,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)LIBRARY_BUFFER_BYTES,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)THREAD_STACK_BYTES,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_ARRAY, identity ? tls : none,
        MHD_OPTION_END);
    /* clang-format on */
}

bool http_open(struct http_server *server, const struct tls_identity *identity, struct error *err)
{
    TAILQ_INIT(&server->connections);
    pthread_mutex_init(&server->lock, NULL);
    server->serve = router_serve;
    server->stop_deadline_ms = NEVER;
    server->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    server->unix_daemon = start_daemon(server, NULL);
    server->tcp_daemon = identity ? start_daemon(server, identity) : server->unix_daemon;
    return (server->wake >= 0 && server->unix_daemon && server->tcp_daemon) ||
           fail_errno(err, "start the HTTP server");
}
