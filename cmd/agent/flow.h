/* One standard stream of a process, at one end of a link that cannot pass descriptors.
 *
 * The sender has at most a window of bytes under way, and the receiver says when it has passed some on. So a
 * stream that nobody reads holds up neither the link nor more than a window of memory.
 *
 * Standard input that is a pipe counts as passed on only once the workload has read it, and the sender
 * consumes it only then. So what the workload leaves stays with the caller. */
#pragma once

#include "libcontainer-c/protocol/link.h"

enum { FLOWS = 3 };

struct flow {
    int fd; /* -1 once it is closed */
    uint32_t process;
    uint8_t stream;
    bool sends;
    bool is_piped_input;

    /* Bytes of piped input that the receiver has written, but not yet reported with FRAME_TAKEN. */
    size_t unread;

    bool ended;  /* FRAME_END has come */
    size_t held; /* a sender's bytes under way, or a receiver's in `window` */
    char *window;
};

/* A process's flows while none is in use. */
#define NO_FLOWS                                              \
    {                                                         \
        {.fd = -1, .sends = true}, {.fd = -1, .sends = true}, \
        {                                                     \
            .fd = -1, .sends = true                           \
        }                                                     \
    }

/* Owns `fd`, and stops it from blocking. */
struct flow flow_sending(int fd, uint32_t process, int stream);
struct flow flow_receiving(struct arena *arena, int fd, uint32_t process, int stream);

struct pollfd flow_interest(const struct flow *flow);

/* Returns how many bytes it moved. */
size_t flow_serve(struct flow *flow, struct link *link);

/* Tells the sender how much more the workload has read. A receiver must block SIGIO, and call this after each
 * SIGIO. */
void flow_tell_reads(struct flow *flow, struct link *link);

/* Ends a sending flow: sends FRAME_END, and closes the descriptor. */
void flow_end(struct flow *flow, struct link *link);

/* Takes a frame for one of a process's flows. False if the other end may not send it. */
MUST_CHECK bool flows_hear(struct flow flows[FLOWS], const struct frame *frame, struct link *link);
void flows_close(struct flow flows[FLOWS]);
