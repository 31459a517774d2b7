/* Ports on the host's loopback that lead into the sandbox. Each connection gets an operation of its own, and
 * the warden copies the bytes, so the sandbox never holds a socket of the host's network. */
#include "libcontainer-c/session/server/internal.h"

#include "base/fd.h"
#include "base/needed.h"
#include "libcontainer-c/protocol/operation.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>

static int listen_on_loopback(uint32_t *port, struct error *err)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)*port), {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t length = sizeof address;
    OWNED_FD fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &length) < 0)
        return fail_fd_errno(err, "listen on 127.0.0.1:%u", *port);
    *port = ntohs(address.sin_port);
    return fd_take(&fd);
}

bool forward_add(struct server *server, struct port_forward *ports, struct error *err)
{
    struct forward *forward = NULL;
    size_t count = 0;

    TAILQ_FOREACH (forward, &server->forwards, of_server)
        count++;
    if (count >= MAX_FORWARDS)
        return fail(err, "a sandbox can have at most %d forwarded ports", MAX_FORWARDS);

    const int listener = listen_on_loopback(&ports->host_port, err);
    if (listener < 0)
        return false;
    forward = needed(malloc(sizeof *forward));
    *forward = (struct forward){.listener = {SOURCE_FORWARD, listener, forward, 0}, .ports = *ports};
    TAILQ_INSERT_TAIL(&server->forwards, forward, of_server);
    return true;
}

/* Connections that are open stay open. */
bool forward_remove(struct server *server, uint32_t host_port, struct error *err)
{
    struct forward *forward = NULL;

    TAILQ_FOREACH (forward, &server->forwards, of_server)
        if (forward->ports.host_port == host_port)
            break;
    if (!forward)
        return fail(err, "the host's port %u is not forwarded to this sandbox", host_port);
    source_close(server->epoll, &forward->listener);
    TAILQ_REMOVE(&server->forwards, forward, of_server);
    free(forward);
    return true;
}

void forward_accept(struct server *server, const struct forward *forward)
{
    struct client *client = client_accept(server, forward->listener.fd);
    struct session_request request = {.ask = ASK_OPERATE, .cwd = "/", .has_stdin = true};
    struct session_end end = {.status = SESSION_OVER_LIMIT};
    OWNED_ARENA arena = {0};

    if (!client)
        return;
    client->is_forwarded = true;
    LIST_PUSH(&arena, request.args, OPERATION_CONNECT);
    LIST_PUSH(&arena, request.args, arena_format(&arena, "%u", forward->ports.port));
    LIST_PUSH(&arena, request.args, OPTION_HALF_CLOSE);
    if (server->client_count > MAX_CLIENTS || !lifetime_wake(server, &end) ||
        !command_start(server, client, &arena, &request, &end))
        client_answer(client, &end);
}
