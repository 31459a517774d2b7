/* Moves bytes from one socket to another, with splice where it can. */
#include "cmd/gateway/flow.h"

#include "base/fd.h"

#include <fcntl.h>
#include <unistd.h>

enum { READ_END = 0, WRITE_END = 1 };

static void close_pipe(struct pipe *pipe)
{
    fd_close(&pipe->ends[READ_END]);
    fd_close(&pipe->ends[WRITE_END]);
    pipe->is_open = false;
}

static struct pipe *borrow_pipe(struct pipes *pipes)
{
    FOR_EACH_IN_ARRAY (pipe, pipes->items) {
        /* F_SETPIPE_SZ fails once the user's quota of pipe memory is used up. New pipes are then tiny, and
         * copying is faster than splicing through them. */
        if (!pipe->is_open && !pipes->are_used_up && pipe2(pipe->ends, O_NONBLOCK | O_CLOEXEC) == 0) {
            pipe->is_open = true;
            pipes->are_used_up = fcntl(pipe->ends[WRITE_END], F_SETPIPE_SZ, PIPE_BYTES) < 0;
            if (pipes->are_used_up)
                close_pipe(pipe);
        }
        if (pipe->is_open && !pipe->is_lent) {
            pipe->is_lent = true;
            return pipe;
        }
    }
    return NULL;
}

/* A pipe with bytes left in it is closed, or the next connection to borrow it would get those bytes. */
static void return_pipe(struct flow *flow)
{
    if (flow->piped > 0)
        close_pipe(flow->pipe);
    flow->pipe->is_lent = false;
    flow->pipe = NULL;
    flow->piped = 0;
}

void flow_start(struct flow *flow, struct peer *from, struct peer *to)
{
    *flow = (struct flow){.from = from, .to = to, .ready = evbuffer_new()};
}

void flow_discard(struct flow *flow)
{
    if (flow->pipe)
        return_pipe(flow);
    evbuffer_drain(flow->ready, evbuffer_get_length(flow->ready));
}

void flow_free(struct flow *flow)
{
    flow_discard(flow);
    evbuffer_free(flow->ready);
}

size_t flow_length(const struct flow *flow)
{
    return flow->piped + evbuffer_get_length(flow->ready);
}

bool flow_has_bytes(const struct flow *flow)
{
    return flow_length(flow) > 0;
}

enum io flow_fetch(struct flow *flow, struct pipes *pipes)
{
    flow->pipe = flow->from->tls ? NULL : borrow_pipe(pipes);
    if (!flow->pipe)
        return peer_read(flow->from, flow->ready);

    const ssize_t got =
        splice(flow->from->fd, NULL, flow->pipe->ends[WRITE_END], NULL, PIPE_BYTES, SPLICE_F_NONBLOCK);
    const enum io io = io_of(got);
    if (io == IO_MOVED) {
        flow->piped = (size_t)got;
        return io;
    }
    return_pipe(flow);

    /* splice stops at a byte of TCP urgent data as if nothing followed it, and only a read gets past that
     * byte. */
    return io == IO_FAILED ? io : peer_read(flow->from, flow->ready);
}

static enum io send_piped(struct flow *flow)
{
    const ssize_t sent =
        splice(flow->pipe->ends[READ_END], NULL, flow->to->fd, NULL, flow->piped, SPLICE_F_NONBLOCK);

    if (sent > 0) {
        flow->piped -= (size_t)sent;
        flow->unreported += (size_t)sent;
    }
    if (flow->piped == 0)
        return_pipe(flow);
    return sent == 0 ? IO_FAILED : io_of(sent);
}

enum io flow_send(struct flow *flow)
{
    const size_t ready = evbuffer_get_length(flow->ready);

    if (flow->piped > 0)
        return send_piped(flow);
    if (ready == 0)
        return peer_pass_on_end(flow->to, flow->from);

    const enum io io = peer_write(flow->to, flow->ready);
    flow->unreported += ready - evbuffer_get_length(flow->ready);
    return io;
}
