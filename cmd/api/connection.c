#include "cmd/api/connection.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

bool http_is_stopping(const struct http_server *server)
{
    return server->stop_deadline_ms != NEVER;
}

bool connection_is_tcp(const struct connection *connection)
{
    return connection->uid == NO_UID;
}

int64_t connection_timeout(const struct connection *connection)
{
    return clock_now_ms() + (int64_t)connection->server->settings.timeout_ms;
}

bool connection_await(struct connection *connection, enum awaited awaited, int64_t deadline_ms)
{
    struct http_server *server = connection->server;

    pthread_mutex_lock(&server->lock);

    const bool is_open = !connection->is_cut;
    if (is_open) {
        connection->awaited = awaited;
        connection->deadline_ms = deadline_ms;
    }
    if (deadline_ms < server->next_look_ms || http_is_stopping(server))
        (void)eventfd_write(server->wake, 1);
    pthread_mutex_unlock(&server->lock);
    return is_open;
}

void connection_set_on_stop(struct connection *connection, enum on_stop on_stop)
{
    struct http_server *server = connection->server;

    pthread_mutex_lock(&server->lock);
    connection->on_stop = on_stop;
    if (http_is_stopping(server))
        (void)eventfd_write(server->wake, 1);
    pthread_mutex_unlock(&server->lock);
}

static bool would_block(const struct connection *connection, ssize_t result)
{
    return connection->tls ? result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED
                           : errno == EAGAIN || errno == EINTR;
}

bool connection_send(struct connection *connection, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        const char *rest = (const char *)bytes + done;
        const ssize_t sent = connection->tls ? gnutls_record_send(connection->tls, rest, length - done)
                                             : send(connection->socket, rest, length - done, MSG_NOSIGNAL);

        if (sent >= 0)
            done += (size_t)sent;
        else if (would_block(connection, sent))
            (void)poll(&(struct pollfd){connection->socket, POLLOUT, 0}, 1, -1);
        else
            return false;
    }
    return true;
}

ssize_t connection_receive(struct connection *connection, void *bytes, size_t room)
{
    const ssize_t got = connection->tls ? gnutls_record_recv(connection->tls, bytes, room)
                                        : recv(connection->socket, bytes, room, 0);

    if (got >= 0)
        return got;
    return would_block(connection, got) ? -1 : 0;
}
