/* One end of a connection, the workload's or the server's: a socket, with or without TLS. Nothing blocks. */
#pragma once

#include "base/compiler.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <openssl/ssl.h>

struct peer {
    int fd; /* -1 until it is connected */
    struct event *watch;
    SSL *tls; /* may be NULL */
};

enum io { IO_MOVED, IO_BLOCKED, IO_ENDED, IO_FAILED };

/* Classifies the result of read, write or splice. */
enum io io_of(ssize_t result);

/* Takes ownership of the socket. The events are edge-triggered, so the callback must go on until
 * IO_BLOCKED. */
MUST_CHECK bool peer_attach(struct peer *peer, int fd, struct event_base *loop, event_callback_fn callback,
                            void *context);

enum io peer_shake_hands(struct peer *peer);
enum io peer_read(struct peer *peer, struct evbuffer *into);
enum io peer_write(struct peer *peer, struct evbuffer *from);

/* Tells `peer` that the stream has ended, in the same way that `origin` ended it. */
enum io peer_pass_on_end(struct peer *peer, const struct peer *origin);

/* Returns the socket's TCP state, such as TCP_ESTABLISHED, or TCP_CLOSE if there is no socket. */
int peer_tcp_state(const struct peer *peer);

void peer_close(struct peer *peer, bool with_reset);
