#include "libcontainer-c/warden/stream.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/time.h>
#include <unistd.h>

enum { PATIENCE_US = 20000 };

struct stream stream_between(struct arena *arena, int from, int to)
{
    struct stream stream = {.from = from, .to = to};

    stream_reserve(arena, &stream, STREAM_READ_BYTES);
    return stream;
}

void stream_reserve(struct arena *arena, struct stream *stream, size_t room)
{
    if (stream->buffer && stream->capacity - stream->end >= room)
        return;
    stream->capacity = 2 * stream->end + room;

    char *larger = arena_alloc(arena, stream->capacity, 1);
    stream->buffer = stream->buffer ? memcpy(larger, stream->buffer, stream->end) : larger;
}

void stream_append(struct arena *arena, struct stream *stream, const char *bytes, size_t length)
{
    stream_reserve(arena, stream, length);
    memcpy(stream->buffer + stream->end, bytes, length);
    stream->end += length;
}

static void interrupt(int signal)
{
    (void)signal;
}

/* The caller's descriptors cannot be made non-blocking, because the flag would be the caller's too.
 * So a timer interrupts a call that blocks, whatever kind of file it is on. */
void streams_prepare(void)
{
    sigset_t alarm;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
}

static void set_patience(long microseconds)
{
    const int saved = errno;
    const struct timeval interval = {.tv_usec = microseconds};

    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
    errno = saved;
}

ssize_t read_briefly(int fd, void *buffer, size_t size)
{
    set_patience(PATIENCE_US);

    const ssize_t got = read(fd, buffer, size);
    set_patience(0);
    return got;
}

bool stream_has_pending(const struct stream *stream)
{
    return stream->start < stream->end;
}

struct pollfd stream_interest(const struct stream *stream)
{
    if (stream_has_pending(stream) || stream->direct == PATH_BLOCKED)
        return (struct pollfd){.fd = stream->to, .events = POLLOUT};
    return (struct pollfd){.fd = stream->from, .events = POLLIN};
}

static bool should_retry(void)
{
    return errno == EAGAIN || errno == EINTR;
}

size_t stream_fill(struct stream *stream)
{
    if (stream->from < 0)
        return 0;

    const ssize_t got = read_briefly(stream->from, stream->buffer + stream->end,
                                     MIN(stream->capacity - stream->end, STREAM_READ_BYTES));
    if (got > 0) {
        stream->end += (size_t)got;
        stream->filled += (size_t)got;
        return (size_t)got;
    }
    if (got == 0 || !should_retry())
        fd_close(&stream->from);
    return 0;
}

/* Larger pipes wake everyone less often. Their pages are charged to the workload that wrote them. */
static bool widen_pipes(const struct stream *stream)
{
    const int theirs = fcntl(stream->to, F_GETPIPE_SZ);

    if (theirs < 0 || fcntl(stream->from, F_GETPIPE_SZ) < 0)
        return false;
    (void)fcntl(stream->from, F_SETPIPE_SZ, STREAM_PIPE_BYTES);
    if (theirs < STREAM_PIPE_BYTES)
        (void)fcntl(stream->to, F_SETPIPE_SZ, STREAM_PIPE_BYTES);
    return true;
}

bool stream_pass_directly(struct stream *stream, uint64_t most, size_t *moved)
{
    if (stream->direct == PATH_UNTRIED && stream->filled >= STREAM_BUSY_BYTES)
        stream->direct = widen_pipes(stream) ? PATH_DIRECT : PATH_NONE;
    if (stream->direct == PATH_UNTRIED || stream->direct == PATH_NONE)
        return false;

    const ssize_t done = most > 1 ? splice(stream->from, NULL, stream->to, NULL,
                                           MIN(most - 1, STREAM_PIPE_BYTES), SPLICE_F_NONBLOCK)
                                  : 0;

    /* The side that was not waited for is the one that is not ready. */
    if (done < 0 && errno == EAGAIN)
        stream->direct = stream->direct == PATH_BLOCKED ? PATH_DIRECT : PATH_BLOCKED;
    else
        stream->direct = done > 0 ? PATH_DIRECT : PATH_NONE;
    *moved = done > 0 ? (size_t)done : 0;
    stream->mid_line |= done > 0;
    return stream->direct != PATH_NONE;
}

void stream_flush(struct stream *stream)
{
    if (!stream_has_pending(stream))
        return;
    set_patience(PATIENCE_US);

    const ssize_t written = write(stream->to, stream->buffer + stream->start, stream->end - stream->start);
    set_patience(0);
    if (written > 0) {
        stream->start += (size_t)written;
        stream->mid_line = stream->buffer[stream->start - 1] != '\n';
    } else if (written < 0 && !should_retry()) {
        stream->write_error = errno == EPIPE || errno == ECONNRESET ? 0 : errno;
        stream_close(stream);
    }
    if (!stream_has_pending(stream))
        stream->start = stream->end = 0;
}

void stream_close(struct stream *stream)
{
    fd_close(&stream->from);
    fd_close(&stream->to);
    stream->direct = PATH_NONE;
    stream->start = stream->end = 0;
}
