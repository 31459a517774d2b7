/* Reads and writes one socket of a connection, through OpenSSL if it has a TLS session. */
#include "cmd/gateway/peer.h"

#include "base/fd.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <unistd.h>

enum { READ_BYTES = 32768 };

enum io io_of(ssize_t result)
{
    if (result >= 0)
        return result > 0 ? IO_MOVED : IO_ENDED;
    return errno == EAGAIN ? IO_BLOCKED : IO_FAILED;
}

/* OpenSSL's error queue is shared by all connections, so an error left in it would be blamed on the next
 * one. */
static enum io io_of_tls(const struct peer *peer, int result)
{
    const int error = SSL_get_error(peer->tls, result);

    ERR_clear_error();
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        return IO_BLOCKED;
    if (error == SSL_ERROR_ZERO_RETURN)
        return IO_ENDED;
    return error == SSL_ERROR_NONE ? IO_MOVED : IO_FAILED;
}

static void set_reset_on_close(int fd, bool resets)
{
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = resets}, sizeof(struct linger));
}

bool peer_attach(struct peer *peer, int fd, struct event_base *loop, event_callback_fn callback,
                 void *context)
{
    /* The sender has already chosen whether to batch small writes, so Nagle's algorithm would only add
     * delay. */
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    /* If the gateway is killed, both ends get a reset, so that neither mistakes a truncated stream for a
     * complete one. */
    set_reset_on_close(fd, true);
    peer->fd = fd;
    peer->watch = event_new(loop, fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST, callback, context);
    return event_add(peer->watch, NULL) == 0;
}

enum io peer_shake_hands(struct peer *peer)
{
    return io_of_tls(peer, SSL_do_handshake(peer->tls));
}

/* The bytes are read onto the stack first, so that a connection holds only as much memory as it has bytes
 * waiting. */
enum io peer_read(struct peer *peer, struct evbuffer *into)
{
    uint8_t bytes[READ_BYTES];
    const ssize_t got =
        peer->tls ? SSL_read(peer->tls, bytes, sizeof bytes) : read(peer->fd, bytes, sizeof bytes);
    const enum io io = peer->tls ? io_of_tls(peer, (int)got) : io_of(got);

    if (io == IO_MOVED)
        evbuffer_add(into, bytes, (size_t)got);
    return io;
}

enum io peer_write(struct peer *peer, struct evbuffer *from)
{
    const size_t length = evbuffer_get_length(from);
    const uint8_t *bytes = evbuffer_pullup(from, -1);
    const ssize_t sent =
        peer->tls ? SSL_write(peer->tls, bytes, (int)length) : write(peer->fd, bytes, length);
    const enum io io = peer->tls ? io_of_tls(peer, (int)sent) : io_of(sent);

    if (io == IO_MOVED)
        evbuffer_drain(from, (size_t)sent);
    return io == IO_ENDED ? IO_FAILED : io;
}

/* If the origin's TLS stream ended without close_notify, none is sent here either, because the receiver may
 * need to know that the stream was truncated. */
enum io peer_pass_on_end(struct peer *peer, const struct peer *origin)
{
    if (peer->tls && !BIO_eof(SSL_get_rbio(origin->tls))) {
        const int result = SSL_shutdown(peer->tls);

        if (result < 0 && io_of_tls(peer, result) == IO_BLOCKED)
            return IO_BLOCKED;
    }
    (void)shutdown(peer->fd, SHUT_WR);
    return IO_ENDED;
}

int peer_tcp_state(const struct peer *peer)
{
    struct tcp_info info;
    socklen_t size = sizeof info;

    return getsockopt(peer->fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 ? info.tcpi_state : TCP_CLOSE;
}

void peer_close(struct peer *peer, bool with_reset)
{
    if (peer->watch)
        event_free(peer->watch);
    SSL_free(peer->tls);
    if (peer->fd >= 0)
        set_reset_on_close(peer->fd, with_reset);
    fd_close(&peer->fd);
    *peer = (struct peer){.fd = -1};
}
