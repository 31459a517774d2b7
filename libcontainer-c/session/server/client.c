/* A client's connection, and all that is sent on it. */
#include "libcontainer-c/session/server/internal.h"

#include "base/needed.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>

enum { ACCEPT_AGAIN_MS = 100 };

struct client *client_accept(struct server *server, int listener)
{
    const int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd < 0) {
        if (errno != EAGAIN && errno != ECONNABORTED)
            server->accept_after_ms = clock_now_ms() + ACCEPT_AGAIN_MS;
        return NULL;
    }

    struct client *client = needed(malloc(sizeof *client));
    *client = (struct client){.socket = {SOURCE_CLIENT, fd, client, 0},
                              .caller.rights = RIGHTS_OPERATOR,
                              .outbox.held = &server->held,
                              .cell.held = &server->held};
    TAILQ_INSERT_TAIL(&server->clients, client, of_server);
    server->client_count++;
    return client;
}

void client_join(struct client *client, struct command *command)
{
    client->phase = CLIENT_WORKING;
    client->command = command;
    TAILQ_INSERT_TAIL(&command->clients, client, of_command);
}

void client_part(struct client *client)
{
    if (client->command)
        TAILQ_REMOVE(&client->command->clients, client, of_command);
    client->command = NULL;
}

void client_free(struct server *server, struct client *client)
{
    client_part(client);
    queue_clear(&client->cell);
    queue_clear(&client->outbox);
    source_close(server->epoll, &client->socket);
    TAILQ_REMOVE(&server->clients, client, of_server);
    server->client_count--;
    free(client->snapshot);
    free(client);
}

/* Returns how much of the message has left, or -1 if none has. An empty one shuts a TCP connection's sending
 * side. */
static ssize_t transmit(struct client *client, enum session_kind kind, const char *bytes, size_t length)
{
    const int fd = client->socket.fd;
    const ssize_t sent = !client->is_forwarded
                             ? (session_send(fd, kind, bytes, length) ? (ssize_t)length : -1)
                         : length > 0 ? send(fd, bytes, length, MSG_NOSIGNAL)
                                      : shutdown(fd, SHUT_WR);

    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        client->phase = CLIENT_GONE;
    return sent;
}

void client_send(struct client *client, enum session_kind kind, const void *bytes, size_t length)
{
    size_t done = 0;

    if (client->phase == CLIENT_GONE || (client->is_forwarded && kind != SESSION_STDOUT))
        return;
    do {
        const char *piece = (const char *)bytes + done;
        const size_t size = MIN(length - done, MAX_SESSION_PAYLOAD);
        const ssize_t sent = client->outbox.first ? -1 : transmit(client, kind, piece, size);

        if (sent < (ssize_t)size)
            queue_push(&client->outbox, kind, piece + MAX(sent, 0), size - (size_t)MAX(sent, 0));
        done += size;
    } while (done < length);
}

void client_flush(struct client *client)
{
    for (const struct chunk *chunk; (chunk = client->outbox.first);) {
        const ssize_t sent =
            transmit(client, chunk->kind, chunk->bytes + chunk->start, chunk->end - chunk->start);

        if (sent < 0)
            return;
        queue_consume(&client->outbox, (size_t)sent);
    }
}

/* A reset is the only way to tell a TCP peer of a failure. */
void client_answer(struct client *client, const struct session_end *end)
{
    static const struct linger reset = {.l_onoff = 1};

    client_part(client);
    if (client->is_forwarded && end->status != SESSION_DONE)
        (void)setsockopt(client->socket.fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    client_send(client, SESSION_END, end, sizeof *end);
    if (client->phase != CLIENT_GONE)
        client->phase = CLIENT_ANSWERED;
}
