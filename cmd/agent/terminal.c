#include "cmd/agent/terminal.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The most that a terminal holds. More can only come from a child that the process left behind. */
enum { MAX_LEFT_BEHIND = 1 << 20 };

void terminal_attach(struct terminal *terminal, int master)
{
    (void)fcntl(master, F_SETFL, O_NONBLOCK);
    terminal->master = master;
    terminal->input = (struct pump){.from = terminal->typed, .to = master};
    terminal->output = (struct pump){.from = master, .to = terminal->shown};
}

/* gVisor tells nobody of a new size. */
void terminal_resize(const struct terminal *terminal, uint16_t rows, uint16_t columns)
{
    (void)ioctl(terminal->master, TIOCSWINSZ, &(struct winsize){.ws_row = rows, .ws_col = columns});
    keys_signal(terminal, SIGWINCH);
}

void terminal_keep_newlines(const struct terminal *terminal)
{
    struct termios settings;

    if (terminal->master < 0 || tcgetattr(terminal->master, &settings) < 0)
        return;
    settings.c_oflag &= ~(tcflag_t)ONLCR;
    (void)tcsetattr(terminal->master, TCSANOW, &settings);
}

static bool is_pumped(const struct terminal *terminal)
{
    return terminal->master >= 0 && terminal->shown >= 0;
}

static struct pollfd interest_of(const struct pump *pump)
{
    return pump->start < pump->end ? (struct pollfd){pump->to, POLLOUT, 0}
                                   : (struct pollfd){pump->from, POLLIN, 0};
}

void terminal_interests(const struct terminal *terminal, struct pollfd interests[2])
{
    interests[0] = is_pumped(terminal) ? interest_of(&terminal->input) : (struct pollfd){.fd = -1};
    interests[1] = is_pumped(terminal) ? interest_of(&terminal->output) : (struct pollfd){.fd = -1};
}

/* Returns how many bytes are new. A side that has closed is left out from then on. */
static size_t fill(struct pump *pump, char *bytes, size_t room)
{
    if (pump->start < pump->end)
        return 0;

    const ssize_t got = read(pump->from, bytes, room);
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

/* Linux edits lines and sends signals by itself, and hangs a terminal up when its master is closed. */
static void pass_input(struct terminal *terminal)
{
    struct pump *input = &terminal->input;
    const bool emulates = terminal->signaller >= 0;
    char typed[MAX_TYPED];
    const size_t fresh = fill(input, emulates ? typed : input->bytes, MAX_TYPED);

    if (!emulates)
        input->end += fresh;
    else if (fresh > 0)
        keys_take(terminal, typed, fresh);
    flush(input);
    if (input->from < 0 && emulates)
        keys_signal(terminal, SIGHUP);
    else if (input->from < 0)
        terminal_close(terminal);
}

void terminal_serve(struct terminal *terminal, const struct pollfd events[2])
{
    if (events[0].revents)
        pass_input(terminal);
    if (events[1].revents && is_pumped(terminal))
        pass_output(&terminal->output);
}

bool terminal_drain(struct terminal *terminal)
{
    struct pump *output = &terminal->output;

    for (size_t fresh = 1; is_pumped(terminal) && fresh > 0 && terminal->drained < MAX_LEFT_BEHIND;) {
        flush(output);
        if (output->start < output->end)
            return false;
        fresh = pass_output(output);
        terminal->drained += fresh;
    }
    return true;
}

void terminal_close(struct terminal *terminal)
{
    fd_close(&terminal->master);
    fd_close(&terminal->peer);
    fd_close(&terminal->typed);
    fd_close(&terminal->shown);
    fd_close(&terminal->signaller);
}
