/* A job's terminal. It is one of gVisor's own, because a host's has neither a name nor a size in there. */
#include "cmd/guest/guest.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The most that a terminal holds. More can only come from a process that the job left behind. */
enum { MAX_LEFT_BEHIND = 1 << 20 };

static void set_size(const struct job *job, struct console_size size)
{
    const struct winsize window = {.ws_row = (unsigned short)size.height,
                                   .ws_col = (unsigned short)size.width};

    (void)ioctl(job->master, TIOCSWINSZ, &window);
}

int terminal_make(struct job *job, struct console_size size, struct error *err)
{
    unsigned number = 0;
    char path[32];
    int terminal = -1;

    job->master = open("/dev/pts/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    job->input = (struct pump){.from = job->outer, .to = job->master};
    job->output = (struct pump){.from = job->master, .to = job->outer};
    if (job->master >= 0 && fcntl(job->outer, F_SETFL, O_NONBLOCK) == 0 &&
        ioctl(job->master, TIOCSPTLCK, &(int){0}) == 0 && ioctl(job->master, TIOCGPTN, &number) == 0) {
        set_size(job, size);
        text_format(path, sizeof path, "/dev/pts/%u", number);
        terminal = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC);
    }
    if (terminal < 0)
        fail_errno(err, "create a terminal inside gVisor");
    return terminal;
}

/* gVisor tells nobody of a new size. */
void terminal_resize(const struct job *job, struct console_size size)
{
    set_size(job, size);
    keys_signal(job, SIGWINCH);
}

void terminal_set_newlines(const struct job *job, bool translated)
{
    struct termios settings;

    if (translated || tcgetattr(job->master, &settings) < 0)
        return;
    settings.c_oflag &= ~(tcflag_t)ONLCR;
    (void)tcsetattr(job->master, TCSANOW, &settings);
}

static struct pollfd interest_of(const struct pump *pump)
{
    return pump->start < pump->end ? (struct pollfd){pump->to, POLLOUT, 0}
                                   : (struct pollfd){pump->from, POLLIN, 0};
}

void terminal_interests(const struct job *job, struct pollfd interests[2])
{
    interests[0] = job->master < 0 ? (struct pollfd){.fd = -1} : interest_of(&job->input);
    interests[1] = job->master < 0 ? (struct pollfd){.fd = -1} : interest_of(&job->output);
}

/* Returns how many bytes are new. A side that has closed is left out from then on. */
static size_t fill(struct pump *pump, char *bytes, size_t room)
{
    const ssize_t got = pump->start < pump->end ? 0 : read(pump->from, bytes, room);

    if (pump->start < pump->end)
        return 0;
    if (got == 0 || (got < 0 && errno != EAGAIN))
        pump->from = -1;
    pump->start = pump->end = 0;
    return got > 0 ? (size_t)got : 0;
}

static void flush(struct pump *pump)
{
    const ssize_t put =
        pump->start < pump->end ? write(pump->to, pump->bytes + pump->start, pump->end - pump->start) : 0;

    pump->start = put >= 0 ? pump->start + (size_t)put : errno == EAGAIN ? pump->start : pump->end;
}

static size_t pass_output(struct pump *output)
{
    const size_t fresh = fill(output, output->bytes, sizeof output->bytes);

    output->end += fresh;
    flush(output);
    return fresh;
}

static void pass_input(struct job *job)
{
    char typed[MAX_TYPED];
    const size_t fresh = fill(&job->input, typed, sizeof typed);

    if (fresh > 0)
        keys_take(job, typed, fresh);
    if (job->input.from < 0)
        keys_signal(job, SIGHUP);
    flush(&job->input);
}

void terminal_serve(struct job *job, const struct pollfd events[2])
{
    if (events[0].revents)
        pass_input(job);
    if (events[1].revents)
        pass_output(&job->output);
}

bool terminal_drain(struct job *job)
{
    struct pump *output = &job->output;

    for (size_t fresh = 1; job->master >= 0 && fresh > 0 && job->drained < MAX_LEFT_BEHIND;) {
        flush(output);
        if (output->start < output->end)
            return false;
        fresh = pass_output(output);
        job->drained += fresh;
    }
    return true;
}

void terminal_close(struct job *job)
{
    fd_close(&job->master);
    fd_close(&job->outer);
    fd_close(&job->demands);
}
