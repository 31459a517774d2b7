/* One direction of a connection. It takes more only when it has sent all that it had, so that a slow
 * receiver slows the sender, and memory stays bounded. */
#pragma once

#include "cmd/gateway/peer.h"

/* Bytes that need no look go from socket to socket through a pipe, and are never copied. A flow borrows one
 * only while it has bytes in it; while all are lent, the others copy. */
enum { MAX_PIPES = 8 };

/* No larger, because all of one user's pipes, and so all gateways', share one allowance. */
enum { PIPE_BYTES = 1 << 19 };

struct pipes {
    struct pipe {
        int ends[2];
        bool is_open, is_lent;
    } items[MAX_PIPES];
    bool are_used_up; /* the kernel gives no more */
};

struct flow {
    struct peer *from, *to;
    struct evbuffer *ready; /* to be sent */
    struct pipe *pipe;      /* borrowed; may be NULL */
    size_t piped;
    enum flow_state { FLOW_OPEN, FLOW_ENDING, FLOW_ENDED, FLOW_BROKEN } state;
    uint64_t unreported; /* bytes that were sent */
};

void flow_start(struct flow *flow, struct peer *from, struct peer *to);
void flow_free(struct flow *flow);

size_t flow_length(const struct flow *flow);
bool flow_has_bytes(const struct flow *flow);

/* For a flow that has none. It takes PIPE_BYTES at most. */
enum io flow_fetch(struct flow *flow, struct pipes *pipes);

void flow_discard(struct flow *flow);

/* Sends bytes if there are any, and else the end. */
enum io flow_send(struct flow *flow);
