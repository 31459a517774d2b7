/* One direction of a connection. It takes more only when it has sent all that it had, so that a slow
 * receiver slows the sender, and memory stays bounded. */
#pragma once

#include "cmd/gateway/peer.h"

/* Bytes that need no inspection are spliced from socket to socket through a pipe, and are never copied. A
 * flow borrows a pipe only while it has bytes in it. While all pipes are lent, the other flows copy. */
enum { MAX_PIPES = 8 };

/* Pipes are no larger than this because the kernel limits pipe memory for each user, and all gateways run as
 * the same user. */
enum { PIPE_BYTES = 1 << 19 };

struct pipes {
    struct pipe {
        int ends[2];
        bool is_open, is_lent;
    } items[MAX_PIPES];
    bool are_used_up; /* the kernel gives no more pipes */
};

struct flow {
    struct peer *from, *to;
    struct evbuffer *ready; /* bytes that wait to be sent */
    struct pipe *pipe;      /* borrowed; may be NULL */
    size_t piped;
    enum flow_state { FLOW_OPEN, FLOW_ENDING, FLOW_ENDED, FLOW_BROKEN } state;
    uint64_t unreported; /* bytes that were sent since the last report to the supervisor */
};

void flow_start(struct flow *flow, struct peer *from, struct peer *to);
void flow_free(struct flow *flow);

size_t flow_length(const struct flow *flow);
bool flow_has_bytes(const struct flow *flow);

/* Reads at most PIPE_BYTES into a flow, which must be empty. */
enum io flow_fetch(struct flow *flow, struct pipes *pipes);

void flow_discard(struct flow *flow);

/* Sends the flow's bytes. If it has none, this passes on the end of the stream. */
enum io flow_send(struct flow *flow);
