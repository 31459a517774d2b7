/* Keys that signal, and keys that edit a line. gVisor's terminal lacks some, such as the one that kills a
 * line, and holding a line back for those means handling them all. */
#include "cmd/agent/terminal.h"

#include "base/fd.h"
#include "libcontainer-c/linux/credentials.h"

#include <errno.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

static _Noreturn void signal_on_request(int terminal, int requests)
{
    struct error err;
    unsigned char signal = 0;

    if (dup2(terminal, STDIN_FILENO) < 0 || !fd_close_from(STDOUT_FILENO, requests, &err))
        _exit(1);
    while (read(requests, &signal, 1) == 1) {
        const pid_t foreground = tcgetpgrp(STDIN_FILENO);

        /* No shell could continue the session leader's group, which is ours, so Linux does not stop it
         * either. */
        if (signal == SIGTSTP && foreground == getpgrp())
            continue;

        /* Group 1 cannot be named, since "-1" is everyone; but it is ours, and our signals are blocked. */
        if (foreground > 0)
            kill(foreground == 1 ? 0 : -foreground, signal);

        /* A hang-up is also for the shell that has put a job in the foreground. */
        if (signal == SIGHUP && foreground != getpgrp())
            kill(0, signal);
    }
    _exit(0);
}

/* The workload's wait() must not see the signaller. So it is made the agent's child, or where pid 1 cannot
 * do that, a child that sends no SIGCHLD. */
bool keys_start_signaller(int terminal, int requests, struct error *err)
{
    if (ioctl(terminal, TIOCSCTTY, 0) < 0)
        return fail_errno(err, "take control of the terminal");

    const long pid = syscall(SYS_clone, getpid() == 1 ? 0 : CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    if (pid == 0)
        signal_on_request(terminal, requests);
    return pid > 0 || fail_errno(err, "start the terminal's helper");
}

void keys_signal(const struct terminal *terminal, int signal)
{
    (void)!write(terminal->signaller, &(unsigned char){(unsigned char)signal}, 1);
}

static void echo(const struct terminal *terminal, const struct termios *settings, const void *bytes,
                 size_t length)
{
    if (settings->c_lflag & ECHO)
        (void)!write(terminal->shown, bytes, length);
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static void rub_out(struct terminal *terminal, const struct termios *settings, size_t down_to)
{
    struct held_line *held = &terminal->held;

    for (; held->shown > down_to; held->shown--)
        if (!continues_character(held->bytes[held->shown - 1]))
            echo(terminal, settings, "\b \b", 3);
}

static size_t last_character(const struct held_line *held)
{
    size_t at = held->length;

    while (at > 0 && continues_character(held->bytes[--at]))
        continue;
    return at;
}

/* gVisor echoes the line when it gets it, so our own echo of it goes first. */
static void release(struct terminal *terminal, const struct termios *settings)
{
    struct held_line *held = &terminal->held;

    rub_out(terminal, settings, 0);
    memcpy(terminal->input.bytes + terminal->input.end, held->bytes, held->length);
    terminal->input.end += held->length;
    held->length = 0;
}

static int signal_for(const struct termios *settings, cc_t key)
{
    const cc_t *keys = settings->c_cc;

    if (!(settings->c_lflag & ISIG) || key == _POSIX_VDISABLE)
        return 0;
    return key == keys[VINTR] ? SIGINT : key == keys[VQUIT] ? SIGQUIT : key == keys[VSUSP] ? SIGTSTP : 0;
}

static void press(struct terminal *terminal, const struct termios *settings, cc_t key)
{
    struct held_line *held = &terminal->held;
    const bool edits = settings->c_lflag & ICANON;

    if (signal_for(settings, key)) {
        held->length = held->shown = 0;
        echo(terminal, settings, (const cc_t[]){'^', key ^ 0x40}, 2);
        keys_signal(terminal, signal_for(settings, key));
    } else if (edits && key != _POSIX_VDISABLE &&
               (key == settings->c_cc[VERASE] || key == settings->c_cc[VKILL])) {
        held->length = key == settings->c_cc[VKILL] ? 0 : last_character(held);
        rub_out(terminal, settings, held->length);
    } else {
        held->bytes[held->length++] = (char)key;
        if (!edits || key == '\r' || key == '\n' || key == settings->c_cc[VEOF] || held->length == MAX_TYPED)
            release(terminal, settings);
    }
}

void keys_take(struct terminal *terminal, const char *typed, size_t length)
{
    struct held_line *held = &terminal->held;
    struct termios settings = {0};

    (void)tcgetattr(terminal->master, &settings);
    for (size_t i = 0; i < length; i++)
        press(terminal, &settings, (cc_t)typed[i]);
    echo(terminal, &settings, held->bytes + held->shown, held->length - held->shown);
    held->shown = held->length;
}
