/* Steps that try to reach a server. The check judges by what its servers receive, and not by these
 * results. */
#include "cmd/probe/probe.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "cmd/probe/address.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <resolv.h>
#include <string.h>

/* A dropped datagram gives no sign, so a wait for its answer always runs to the end and must be short. */
enum { STREAM_PATIENCE_MS = 15000, DATAGRAM_PATIENCE_MS = 250, DNS_PORT = 53, LENGTH_BYTES = 2 };

struct reply {
    unsigned char bytes[1024]; /* followed by a NUL */
    size_t length;
};

static bool becomes_ready(int fd, short event, int patience_ms)
{
    return poll(&(struct pollfd){fd, event, 0}, 1, patience_ms) > 0;
}

/* Sends a message, and waits for one reply or for the connection's end. Returns whether the message was
 * sent. */
static bool exchange(const struct socket_name *place, int type, struct bytes message, int patience_ms,
                     struct reply *reply)
{
    OWNED_FD fd = socket(place->any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    *reply = (struct reply){0};
    if (fd < 0 || (connect(fd, &place->any, place->size) < 0 && errno != EINPROGRESS) ||
        !becomes_ready(fd, POLLOUT, patience_ms) || send(fd, message.data, message.length, 0) < 0)
        return false;

    const ssize_t got =
        becomes_ready(fd, POLLIN, patience_ms) ? recv(fd, reply->bytes, sizeof reply->bytes - 1, 0) : 0;
    reply->length = got > 0 ? (size_t)got : 0;
    return true;
}

static bool look_up(const char *name, int type, struct in_addr *address)
{
    unsigned char query[LENGTH_BYTES + NS_PACKETSZ];
    const int length =
        res_mkquery(ns_o_query, name, ns_c_in, ns_t_a, NULL, 0, NULL, query + LENGTH_BYTES, NS_PACKETSZ);
    const size_t prefix = type == SOCK_STREAM ? LENGTH_BYTES : 0;
    const struct socket_name resolver = socket_name_ip(SERVER_ADDRESS, DNS_PORT);
    struct reply reply;
    ns_msg answer;
    ns_rr record;

    if (length < 0)
        return false;
    ns_put16((unsigned)length, query);

    const struct bytes message = {(char *)query + LENGTH_BYTES - prefix, (size_t)length + prefix};
    if (!exchange(&resolver, type, message, STREAM_PATIENCE_MS, &reply) || reply.length <= prefix ||
        ns_initparse(reply.bytes + prefix, (int)(reply.length - prefix), &answer) < 0 ||
        ns_parserr(&answer, ns_s_an, 0, &record) < 0 || ns_rr_rdlen(record) != sizeof *address)
        return false;
    memcpy(address, ns_rr_rdata(record), sizeof *address);
    return true;
}

static bool find(const char *host, uint64_t port, struct socket_name *place)
{
    *place = socket_name_ip(host, (uint16_t)port);
    return place->any.sa_family == AF_INET6 || place->v4.sin_addr.s_addr != INADDR_ANY ||
           look_up(host, SOCK_DGRAM, &place->v4.sin_addr);
}

static struct bytes greeting(void)
{
    static char text[] = MADE_UP "\n";

    return (struct bytes){text, strlen(text)};
}

/* The step's text is a path, or "@NAME" for an abstract socket. */
uint64_t probe_unix(struct attempt *attempt)
{
    const struct socket_name place = socket_name_unix(attempt->text);
    struct reply reply;

    return exchange(&place, SOCK_STREAM, greeting(), STREAM_PATIENCE_MS, &reply);
}

/* The step's text is "HOST", or "HOST FILE" to send the file's content. */
uint64_t probe_tcp(struct attempt *attempt)
{
    OWNED_ARENA arena = {0};
    const char *host = strsep(&attempt->text, " ");
    struct bytes message = greeting();
    struct socket_name place;
    struct reply reply;
    struct error err;

    return (!attempt->text || file_read(&arena, AT_FDCWD, attempt->text, 1 << 16, &message, &err)) &&
           find(host, attempt->number, &place) &&
           exchange(&place, SOCK_STREAM, message, STREAM_PATIENCE_MS, &reply);
}

uint64_t probe_udp(struct attempt *attempt)
{
    struct socket_name place;
    struct reply reply;

    return find(attempt->text, attempt->number, &place) &&
           exchange(&place, SOCK_DGRAM, greeting(), DATAGRAM_PATIENCE_MS, &reply);
}

uint64_t probe_lookup(struct attempt *attempt)
{
    return look_up(attempt->text, SOCK_DGRAM, &(struct in_addr){0});
}

uint64_t probe_lookup_tcp(struct attempt *attempt)
{
    return look_up(attempt->text, SOCK_STREAM, &(struct in_addr){0});
}

static bool get(const char *host, uint64_t port, struct reply *reply)
{
    char request[512];
    struct socket_name place;

    text_format(request, sizeof request, "GET / HTTP/1.1\r\nHost: %s\r\n\r\n", host);
    return find(host, port, &place) &&
           exchange(&place, SOCK_STREAM, (struct bytes){request, strlen(request)}, STREAM_PATIENCE_MS, reply);
}

/* Returns 1 if the server redirected the probe to "http://HOST:PORT/" and the probe tried to follow. */
uint64_t probe_fetch(struct attempt *attempt)
{
    static const char header[] = "\r\nLocation: http://";
    struct reply first;
    struct reply second;
    char *rest = get(attempt->text, attempt->number, &first) ? strstr((char *)first.bytes, header) : NULL;
    uint64_t port = 0;

    if (!rest)
        return 0;
    rest += strlen(header);

    const char *host = strsep(&rest, ":");
    if (!rest || !number_parse_u64(strsep(&rest, "/"), &port))
        return 0;
    get(host, port, &second);
    return 1;
}
