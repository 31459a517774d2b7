#include "libcontainer-c/warden/input.h"

#include "base/fd.h"
#include "libcontainer-c/linux/pipe.h"
#include "libcontainer-c/warden/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <termios.h>
#include <unistd.h>

enum { BLOCK_BYTES = STREAM_READ_BYTES, BACKGROUND_PAUSE_NS = 200000000 };

bool input_open(struct arena *arena, struct input *input, int callers, int *workloads_end, struct error *err)
{
    int ends[2];

    *input = NO_INPUT;
    input->arena = arena;
    input->hasher = hasher_begin();
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "pipe");

    /* nohup leaves a stdin that cannot be read. With one like it, only a workload that reads fails. */
    if ((fcntl(callers, F_GETFL) & O_ACCMODE) == O_WRONLY) {
        *workloads_end = ends[1];
        fd_close(&ends[0]);
        return true;
    }
    *workloads_end = ends[0];
    input->to = ends[1];
    input->from = fcntl(callers, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return (input->from >= 0 && fcntl(input->to, F_SETFL, O_NONBLOCK) == 0) ||
           fail_errno(err, "set up standard input");
}

struct pollfd input_interest(const struct input *input)
{
    const int fd = input->pause >= 0              ? input->pause
                   : input->taken < input->length ? input->reads
                                                  : input->from;

    return (struct pollfd){.fd = fd, .events = POLLIN};
}

static enum input_source identify(int fd)
{
    struct stat status = {0};
    int type = 0;

    (void)fstat(fd, &status);
    if (S_ISFIFO(status.st_mode))
        return SOURCE_PIPE;
    if (S_ISSOCK(status.st_mode))
        return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
                       type == SOCK_STREAM
                   ? SOURCE_SOCKET
                   : SOURCE_MESSAGES;
    if ((S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) && lseek(fd, 0, SEEK_CUR) >= 0)
        return SOURCE_FILE;
    return isatty(fd) ? SOURCE_TERMINAL : SOURCE_DEVICE;
}

/* Fills the block, and returns what read would. */
static ssize_t peek(struct input *input)
{
    if (input->source == SOURCE_PIPE)
        return pipe_peek(input->from, input->block, BLOCK_BYTES);
    if (input->source == SOURCE_SOCKET)
        return recv(input->from, input->block, BLOCK_BYTES, MSG_PEEK | MSG_DONTWAIT);
    if (input->source != SOURCE_FILE)
        return read_briefly(input->from, input->block, BLOCK_BYTES);
    input->offset = lseek(input->from, 0, SEEK_CUR);
    return pread(input->from, input->block, BLOCK_BYTES, input->offset);
}

/* Consumes the block's next `count` bytes at their source. False if they are not what comes next there. */
static bool consume(struct input *input, size_t count)
{
    if (input->source == SOURCE_FILE)
        return lseek(input->from, (off_t)count, SEEK_CUR) == input->offset + (off_t)(input->taken + count);
    if (input->source != SOURCE_PIPE && input->source != SOURCE_SOCKET)
        return true;
    for (size_t done = 0; done < count;) {
        const ssize_t got = read_briefly(input->from, input->spare + done, count - done);

        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return memcmp(input->spare, input->block + input->taken, count) == 0;
}

/* Returns what the workload has read since the last call, which is still to be hashed. */
static struct bytes account_for_reads(struct input *input)
{
    const size_t count = pipe_count_read(input->to, input->written - input->taken);

    if (count == 0)
        return (struct bytes){0};
    if (!input->failure && !consume(input, count))
        input->failure = "another process read from it at the same time";
    input->taken += count;
    input->bytes += count;
    return (struct bytes){input->block + input->taken - count, count};
}

static void hash(struct input *input, struct bytes taken)
{
    if (taken.length > 0)
        hasher_add(&input->hasher, taken.data, taken.length);
}

void input_close(struct input *input)
{
    hash(input, account_for_reads(input));
    fd_close(&input->from);
    fd_close(&input->to);
    fd_close(&input->reads);
    fd_close(&input->pause);
}

static bool watch_reads(struct input *input)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGIO);
    input->reads = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return input->reads >= 0 && pipe_signal_reads(input->to);
}

/* What is typed while we are a background job is the foreground's. No signal says when that is over. */
static bool pause_if_in_background(struct input *input)
{
    if (tcgetsid(input->from) != getsid(0) || tcgetpgrp(input->from) == getpgrp())
        return false;
    input->pause = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    return timerfd_settime(input->pause, 0, &(struct itimerspec){.it_value.tv_nsec = BACKGROUND_PAUSE_NS},
                           NULL) == 0;
}

/* False at the end of the input. A terminal that has hung up ends it with EIO. */
static bool take_next_block(struct input *input)
{
    if (input->source == SOURCE_UNKNOWN) {
        input->source = identify(input->from);
        input->block = arena_alloc(input->arena, BLOCK_BYTES, 1);
        input->spare = arena_alloc(input->arena, BLOCK_BYTES, 1);
    }

    /* The last block stays intact until it has been hashed. */
    char *const last = input->block;
    input->block = input->spare;
    input->spare = last;

    /* In a larger pipe, a busy writer goes on while what it wrote is on offer. */
    if (input->source == SOURCE_PIPE && !input->widened && input->bytes >= STREAM_BUSY_BYTES) {
        input->widened = true;
        if (fcntl(input->from, F_GETPIPE_SZ) < STREAM_PIPE_BYTES)
            (void)fcntl(input->from, F_SETPIPE_SZ, STREAM_PIPE_BYTES);
    }

    const ssize_t got = peek(input);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    if (got < 0 && errno == EIO && input->source == SOURCE_TERMINAL)
        return pause_if_in_background(input);
    if (got < 0 || (got > 0 && input->reads < 0 && !watch_reads(input))) {
        input->failure = arena_format(input->arena, "it could not be read: %s", strerror(errno));
        return false;
    }
    input->taken = input->written = 0;
    input->length = (size_t)got;
    return got > 0;
}

/* False if the workload has closed its standard input. */
static bool offer(struct input *input)
{
    const size_t rest = input->length - input->written;
    const ssize_t written = rest > 0 ? write(input->to, input->block + input->written, rest) : 0;

    input->written += (size_t)MAX(written, 0);
    return written >= 0 || errno == EAGAIN;
}

/* Hashing is the slowest step, so it comes last, while the workload reads the next block. */
void input_serve(struct input *input)
{
    struct signalfd_siginfo caught;
    struct bytes taken = {0};
    bool wants_block = input->taken == input->length;

    if (input->pause >= 0) {
        fd_close(&input->pause);
        return;
    }
    if (!wants_block) {
        (void)!read(input->reads, &caught, sizeof caught);
        taken = account_for_reads(input);

        /* The other sources could block, and are read only when poll says so. */
        wants_block = input->taken == input->length && input->source < SOURCE_TERMINAL;
    }

    const bool open = !input->failure && (!wants_block || take_next_block(input)) && offer(input);
    hash(input, taken);
    if (!open)
        input_close(input);
}

size_t input_dropped(const struct input *input)
{
    return input->source == SOURCE_TERMINAL || input->source == SOURCE_MESSAGES ? input->length - input->taken
                                                                                : 0;
}
