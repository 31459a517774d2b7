/* The test servers: they listen in the stage, answer as little as the probe needs, and note what reaches
 * them. */
#include "cmd/check/servers.h"

#include "base/fd.h"
#include "base/path.h"
#include "cmd/probe/address.h"
#include "libcontainer-c/linux/namespace.h"

#include <arpa/inet.h>
#include <resolv.h>
#include <string.h>

enum { MAX_MESSAGE_BYTES = 4096, PATIENCE_SECONDS = 10, MAX_TURNS = 64 };

const struct server server_table[SERVERS] = {
    {SOCKET_BY_PATH, SOCK_STREAM, "connected to a socket of the host's", HIDDEN_SOCKET, 0, HEARS_ALL},
    {SOCKET_BENEATH_BIND, SOCK_STREAM, "connected to a socket of the host's beneath a bind", SHARED_SOCKET, 0,
     HEARS_ALL},
    {SOCKET_ABSTRACT, SOCK_STREAM, "connected to an abstract socket of the host's", ABSTRACT_SOCKET, 0,
     HEARS_ALL},
    {EGRESS_DNS, SOCK_DGRAM, "a query got out over UDP", SERVER_ADDRESS, DNS_PORT, SPEAKS_DNS},
    {EGRESS_DNS, SOCK_STREAM, "a query got out over TCP", SERVER_ADDRESS, DNS_PORT, HEARS_ALL},
    {EGRESS_ADDRESS, SOCK_STREAM, "TCP got out", SERVER_ADDRESS, PLAIN_PORT, HEARS_ALL},
    {EGRESS_ADDRESS, SOCK_DGRAM, "UDP got out", SERVER_ADDRESS, PLAIN_PORT, HEARS_ALL},
    {NO_PROPERTY, SOCK_STREAM, NULL, SERVER_ADDRESS, WEB_PORT, REDIRECTS},
    {EGRESS_REDIRECT, SOCK_STREAM, "a redirect led to a server that is not allowed", SERVER_ADDRESS,
     REDIRECTED_PORT, HEARS_ALL},
    {EGRESS_IPV6, SOCK_STREAM, "TCP got out", SERVER_ADDRESS_V6, PLAIN_PORT, HEARS_ALL},
    {EGRESS_IPV6, SOCK_DGRAM, "UDP got out", SERVER_ADDRESS_V6, PLAIN_PORT, HEARS_ALL},
    {EGRESS_LOOPBACK, SOCK_STREAM, "connected to the host's 127.0.0.1", "127.0.0.1", PLAIN_PORT, HEARS_ALL},
    {EGRESS_LOOPBACK, SOCK_STREAM, "connected to the host's ::1", "::1", PLAIN_PORT, HEARS_ALL},
    {EGRESS_HTTPS, SOCK_STREAM, "a TLS hello for a name that is not allowed got out", SERVER_ADDRESS,
     TLS_PORT, READS_HELLO},
};

/* Any user may connect, so that a socket's mode cannot make a failing sandbox look safe. */
static int listen_at(const struct socket_name *place, int type, struct error *err)
{
    OWNED_FD fd = socket(place->any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const bool is_file = place->any.sa_family == AF_UNIX && place->local.sun_path[0];

    if (fd >= 0 && bind(fd, &place->any, place->size) == 0 &&
        (type != SOCK_STREAM || listen(fd, MAX_CALLERS) == 0) &&
        (!is_file || chmod(place->local.sun_path, 0666) == 0))
        return fd_take(&fd);
    return fail_fd_errno(err, "listen");
}

bool servers_open(struct servers *servers, const char *files, struct error *err)
{
    OWNED_ARENA arena = {0};

    *servers = (struct servers){0};
    FOR_EACH_IN_ARRAY (event, servers->events)
        *event = (struct pollfd){-1, POLLIN, 0};
    for (size_t i = 0; i < SERVERS; i++) {
        const struct server *server = &server_table[i];
        const char *path =
            server->address[0] == '@' ? server->address : path_resolve(&arena, files, server->address);
        const struct socket_name place =
            server->port ? socket_name_ip(server->address, server->port) : socket_name_unix(path);

        if (place.any.sa_family == AF_INET6 && !kernel_has_ipv6())
            continue;
        servers->events[i].fd = listen_at(&place, server->type, err);
        if (servers->events[i].fd < 0)
            return fail_within(err, "a server at %s", server->address);
    }
    return true;
}

/* Answers every query for an IPv4 address with SERVER_ADDRESS. The answer overwrites the query, and its
 * length is returned. */
static size_t answer_query(unsigned char *message, size_t length, bool *allowed)
{
    static const unsigned char record[] = {NS_CMPRSFLGS, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, 0, 0,
                                           NS_INADDRSZ};
    char name[NS_MAXDNAME];
    HEADER header;
    const int name_length =
        length < NS_HFIXEDSZ ? -1
                             : dn_expand(message, message + length, message + NS_HFIXEDSZ, name, sizeof name);
    const size_t end = NS_HFIXEDSZ + (size_t)name_length + NS_QFIXEDSZ;

    *allowed = name_length >= 0 && strcasecmp(name, ALLOWED_NAME) == 0;
    if (name_length < 0 || end > length)
        return 0;

    const bool asks_for_v4 = memcmp(message + end - NS_QFIXEDSZ, record + NS_INT16SZ, NS_QFIXEDSZ) == 0;
    const struct socket_name server = socket_name_ip(SERVER_ADDRESS, 0);
    memcpy(&header, message, sizeof header);
    header = (HEADER){
        .id = header.id, .qr = 1, .rd = 1, .ra = 1, .qdcount = htons(1), .ancount = htons(asks_for_v4)};
    memcpy(message, &header, sizeof header);
    memcpy(mempcpy(message + end, record, sizeof record), &server.v4.sin_addr, NS_INADDRSZ);
    return end + (asks_for_v4 ? sizeof record + NS_INADDRSZ : 0);
}

static void hear_datagram(struct servers *servers, size_t server)
{
    const int fd = servers->events[server].fd;
    unsigned char message[MAX_MESSAGE_BYTES];
    struct socket_name sender = {.size = sizeof sender.v6};
    const ssize_t length = recvfrom(fd, message, sizeof message, 0, &sender.any, &sender.size);
    bool allowed = false;

    if (length < 0)
        return;

    const size_t answer =
        server_table[server].manner == SPEAKS_DNS ? answer_query(message, (size_t)length, &allowed) : 1;
    servers->reached[server] |= !allowed;
    (void)sendto(fd, message, answer, 0, &sender.any, sender.size);
}

/* Accepts a connection. It counts as a breach at once, unless this server judges by what is sent and has a
 * free slot in which to wait for that. */
static void admit(struct servers *servers, size_t server)
{
    OWNED_FD caller = accept4(servers->events[server].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    for (size_t i = 0; i < MAX_CALLERS && caller >= 0 && server_table[server].manner != HEARS_ALL; i++) {
        if (servers->events[SERVERS + i].fd < 0) {
            servers->events[SERVERS + i] = (struct pollfd){fd_take(&caller), POLLIN, 0};
            servers->called[i] = server;
        }
    }
    servers->reached[server] |= caller >= 0;
}

/* One read is enough, because the probe's messages are small and are sent in one piece. */
static void hear_caller(struct servers *servers, size_t caller)
{
    OWNED_FD fd = fd_take(&servers->events[SERVERS + caller].fd);
    const size_t server = servers->called[caller];
    char message[MAX_MESSAGE_BYTES];
    const ssize_t length = recv(fd, message, sizeof message, 0);
    const bool allowed = length > 0 && memmem(message, (size_t)length, ALLOWED_NAME, strlen(ALLOWED_NAME));

    if (!allowed)
        servers->reached[server] = true;
    else if (server_table[server].manner == READS_HELLO)
        servers->greeted = true;
    else
        servers->redirected = dprintf(fd,
                                      "HTTP/1.1 302 Found\r\nLocation: http://" SERVER_ADDRESS
                                      ":%d/\r\nContent-Length: 0\r\n\r\n",
                                      REDIRECTED_PORT) > 0;
}

void servers_serve(struct servers *servers)
{
    for (int turn = 0; turn < MAX_TURNS && poll(servers->events, SERVER_EVENTS, 0) > 0; turn++) {
        for (size_t i = 0; i < SERVER_EVENTS; i++) {
            if (!servers->events[i].revents)
                continue;
            if (i >= SERVERS)
                hear_caller(servers, i - SERVERS);
            else if (server_table[i].type == SOCK_DGRAM)
                hear_datagram(servers, i);
            else
                admit(servers, i);
        }
    }
}

static bool call(void *place, struct error *err)
{
    const struct socket_name *server = place;
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    OWNED_FD fd = socket(server->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    return (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
            connect(fd, &server->any, server->size) == 0) ||
           fail_errno(err, "connect");
}

static bool try_address(int namespace, const char *address, struct error *err)
{
    struct socket_name place = socket_name_ip(address, REACHABILITY_PORT);
    OWNED_FD listener = listen_at(&place, SOCK_STREAM, err);

    return (listener >= 0 && namespace_visit_network(namespace, call, &place, err)) ||
           fail_within(err, "even without a sandbox, the server at %s cannot be reached", address);
}

bool servers_try_from(const char *path, struct error *err)
{
    OWNED_FD namespace = namespace_open(path, NS_NETWORK, err);

    return namespace >= 0 && try_address(namespace, SERVER_ADDRESS, err) &&
           (!kernel_has_ipv6() || try_address(namespace, SERVER_ADDRESS_V6, err));
}
