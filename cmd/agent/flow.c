#include "cmd/agent/flow.h"

#include "base/fd.h"
#include "libcontainer-c/linux/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

struct flow flow_sending(int fd, uint32_t process, int stream)
{
    struct stat status;

    (void)fcntl(fd, F_SETFL, O_NONBLOCK);
    return (struct flow){.fd = fd,
                         .process = process,
                         .stream = (uint8_t)stream,
                         .sends = true,
                         .is_piped_input =
                             stream == STDIN_FILENO && fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode)};
}

struct flow flow_receiving(struct arena *arena, int fd, uint32_t process, int stream)
{
    struct flow flow = flow_sending(fd, process, stream);

    flow.sends = false;
    flow.is_piped_input = flow.is_piped_input && pipe_signal_reads(fd);
    flow.window = arena_alloc(arena, STREAM_WINDOW, 1);
    return flow;
}

struct pollfd flow_interest(const struct flow *flow)
{
    /* A pipe can be looked at only from its start. */
    const bool has_room = flow->is_piped_input ? flow->held == 0 : flow->held < STREAM_WINDOW;
    const bool due = flow->sends ? has_room : flow->held > 0;

    return (struct pollfd){due ? flow->fd : -1, flow->sends ? POLLIN : POLLOUT, 0};
}

static void tell(const struct flow *flow, struct link *link, enum frame_kind kind, const void *payload,
                 size_t length)
{
    link_queue(link, (struct frame_header){(uint8_t)kind, flow->stream, (uint16_t)length, flow->process},
               payload);
}

void flow_end(struct flow *flow, struct link *link)
{
    if (flow->fd >= 0)
        tell(flow, link, FRAME_END, NULL, 0);
    fd_close(&flow->fd);
}

static size_t send_some(struct flow *flow, struct link *link)
{
    char bytes[MAX_FRAME_BYTES];
    const ssize_t got = flow->is_piped_input
                            ? pipe_peek(flow->fd, bytes, sizeof bytes)
                            : read(flow->fd, bytes, MIN(sizeof bytes, STREAM_WINDOW - flow->held));

    if (got <= 0) {
        if (got == 0 || errno != EAGAIN)
            flow_end(flow, link);
        return 0;
    }
    tell(flow, link, FRAME_DATA, bytes, (size_t)got);
    flow->held += (size_t)got;
    return (size_t)got;
}

void flow_tell_reads(struct flow *flow, struct link *link)
{
    const uint64_t taken = pipe_count_read(flow->fd, flow->unread);

    flow->unread -= taken;
    if (taken > 0)
        tell(flow, link, FRAME_TAKEN, &taken, sizeof taken);
}

/* Once nobody reads, the rest is thrown away, and the sender is told to close its end too. */
static size_t deliver_some(struct flow *flow, struct link *link)
{
    const ssize_t wrote = flow->fd < 0 ? (ssize_t)flow->held : write(flow->fd, flow->window, flow->held);

    if (wrote < 0 && errno == EAGAIN)
        return 0;
    if (wrote < 0) {
        flow_tell_reads(flow, link);
        fd_close(&flow->fd);
        tell(flow, link, FRAME_SHUT, NULL, 0);
    }

    const uint64_t taken = wrote < 0 ? flow->held : (size_t)wrote;
    flow->held -= taken;
    memmove(flow->window, flow->window + taken, flow->held);
    if (flow->is_piped_input)
        flow->unread += taken;
    else
        tell(flow, link, FRAME_TAKEN, &taken, sizeof taken);
    if (flow->ended && flow->held == 0)
        fd_close(&flow->fd);
    return taken;
}

size_t flow_serve(struct flow *flow, struct link *link)
{
    if (flow_interest(flow).fd < 0)
        return 0;
    return flow->sends ? send_some(flow, link) : deliver_some(flow, link);
}

static bool hear_as_sender(struct flow *flow, const struct frame *frame)
{
    char consumed[MAX_FRAME_BYTES];
    uint64_t taken = 0;

    if (frame->header.kind == FRAME_SHUT) {
        fd_close(&flow->fd);
        return true;
    }
    if (frame->header.kind != FRAME_TAKEN || !frame_holds(frame, &taken, sizeof taken) || taken > flow->held)
        return false;
    flow->held -= taken;
    if (flow->is_piped_input && read(flow->fd, consumed, MIN(taken, sizeof consumed)) != (ssize_t)taken)
        fd_close(&flow->fd);
    return true;
}

static bool hear_as_receiver(struct flow *flow, const struct frame *frame, struct link *link)
{
    const size_t length = frame->header.length;

    if (flow->ended)
        return false;
    if (frame->header.kind == FRAME_END) {
        flow->ended = true;
        if (flow->held == 0)
            fd_close(&flow->fd);
        return true;
    }
    if (frame->header.kind != FRAME_DATA || length == 0 || length > STREAM_WINDOW - flow->held)
        return false;
    memcpy(flow->window + flow->held, frame->payload, length);
    flow->held += length;
    deliver_some(flow, link);
    return true;
}

bool flows_hear(struct flow flows[FLOWS], const struct frame *frame, struct link *link)
{
    if (frame->header.stream >= FLOWS)
        return false;

    struct flow *flow = &flows[frame->header.stream];
    return flow->sends ? hear_as_sender(flow, frame) : hear_as_receiver(flow, frame, link);
}

void flows_close(struct flow flows[FLOWS])
{
    for (size_t i = 0; i < FLOWS; i++)
        fd_close(&flows[i].fd);
}
