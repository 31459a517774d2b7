/* Joins the standard input and output to a port on the sandbox's loopback interface. */
#include "cmd/agent/operations/operations.h"

#include "base/fd.h"
#include "base/number.h"
#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

/* One of the two directions. Neither may wait for the other, or a server that answers while it still reads
 * would get stuck. */
struct direction {
    int from, to;
    bool ended;
    size_t start, end; /* the part of `bytes` that is yet to be written */
    char bytes[64 << 10];
};

static int connect_to(const struct sockaddr *address, socklen_t size)
{
    OWNED_FD port = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    return port >= 0 && connect(port, address, size) == 0 ? fd_take(&port) : -1;
}

/* A server that was told to listen on "localhost" may have taken either address. */
static int connect_to_loopback(uint16_t number, struct error *err)
{
    const struct sockaddr_in four = {AF_INET, htons(number), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const struct sockaddr_in6 six = {AF_INET6, htons(number), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    const int port = connect_to((const struct sockaddr *)&four, sizeof four);

    if (port >= 0)
        return port;

    /* The first error is the one to report, since the sandbox may have no IPv6 at all. */
    fail_errno(err, "connect to port %u", number);
    return connect_to((const struct sockaddr *)&six, sizeof six);
}

static struct pollfd interest_of(const struct direction *direction)
{
    if (direction->ended)
        return (struct pollfd){.fd = -1};
    return direction->start < direction->end ? (struct pollfd){direction->to, POLLOUT, 0}
                                             : (struct pollfd){direction->from, POLLIN, 0};
}

/* Sets errno on failure. */
static bool advance(struct direction *direction)
{
    if (direction->start == direction->end) {
        const ssize_t got = read(direction->from, direction->bytes, sizeof direction->bytes);

        direction->ended = got == 0;
        if (got <= 0)
            return got == 0 || errno == EAGAIN || errno == EINTR;
        direction->start = 0;
        direction->end = (size_t)got;
    }

    const ssize_t put =
        write(direction->to, direction->bytes + direction->start, direction->end - direction->start);
    direction->start += put > 0 ? (size_t)put : 0;
    return put >= 0 || errno == EAGAIN || errno == EINTR;
}

static bool relay(const struct operation *operation, int port, struct error *err)
{
    struct direction *in = arena_alloc(operation->arena, 1, sizeof *in);
    struct direction *out = arena_alloc(operation->arena, 1, sizeof *out);

    in->from = STDIN_FILENO;
    in->to = out->from = port;
    out->to = STDOUT_FILENO;
    while (!out->ended || (operation->half_close && !in->ended)) {
        struct pollfd ready[] = {interest_of(in), interest_of(out)};

        if (TEMP_FAILURE_RETRY(poll(ready, COUNT_OF(ready), -1)) < 0)
            return fail_errno(err, "wait for port %s", operation->path);

        /* A server that has stopped reading may still have an answer to give, which says why. */
        if (ready[0].revents && !advance(in))
            in->ended = true;
        if (ready[0].revents && in->ended)
            (void)shutdown(port, SHUT_WR);
        if (ready[1].revents && !advance(out))
            return fail_errno(err, "relay from port %s", operation->path);
        if (ready[1].revents && out->ended)
            close(STDOUT_FILENO);
    }
    return true;
}

bool operate_connect(const struct operation *operation, struct error *err)
{
    uint64_t number = 0;

    if (!number_parse_u64(operation->path, &number) || number == 0 || number > UINT16_MAX)
        return fail_as(err, EINVAL, "%.20s is not a port", operation->path);

    OWNED_FD port = connect_to_loopback((uint16_t)number, err);
    if (port < 0)
        return false;
    if (setsockopt(port, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        fcntl(port, F_SETFL, O_NONBLOCK) < 0 || fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK) < 0 ||
        (operation->announce && !output_write(STDOUT_FILENO, "+", 1)))
        return fail_errno(err, "relay to port %s", operation->path);
    return relay(operation, port, err);
}
