/* Keys that signal, and keys that edit a line. gVisor's terminal lacks some, such as the one that kills a
 * line, and holding a line back for those means handling them all. */
#include "cmd/guest/guest.h"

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

static _Noreturn void signal_on_demand(int terminal, int demands)
{
    struct error err;
    unsigned char signal = 0;

    if (dup2(terminal, STDIN_FILENO) < 0 || !fd_close_from(STDOUT_FILENO, demands, &err))
        _exit(1);
    while (read(demands, &signal, 1) == 1) {
        const pid_t foreground = tcgetpgrp(STDIN_FILENO);

        /* No shell could continue the session leader's group, which is ours, so Linux does not stop it
         * either. */
        if (signal == SIGTSTP && foreground == getpgrp())
            continue;

        /* Group 1 cannot be named, since "-1" is everyone; but it is ours, and our signals are blocked. */
        if (foreground > 0)
            kill(foreground == 1 ? 0 : -foreground, signal);
    }
    _exit(0);
}

/* No wait() of the job's may see it: it is the guest's child where it can be, and else one with no SIGCHLD.
 */
bool keys_start_signaller(int terminal, int demands, struct error *err)
{
    if (ioctl(terminal, TIOCSCTTY, 0) < 0)
        return fail_errno(err, "take control of the terminal");

    const long pid = syscall(SYS_clone, getpid() == 1 ? 0 : CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    if (pid == 0)
        signal_on_demand(terminal, demands);
    return pid > 0 || fail_errno(err, "start the terminal's helper");
}

void keys_signal(const struct job *job, int signal)
{
    (void)!write(job->demands, &(unsigned char){(unsigned char)signal}, 1);
}

static void echo(const struct job *job, const struct termios *settings, const void *bytes, size_t length)
{
    if (settings->c_lflag & ECHO)
        (void)!write(job->outer, bytes, length);
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static void rub_out(struct job *job, const struct termios *settings, size_t down_to)
{
    struct held_line *held = &job->held;

    for (; held->shown > down_to; held->shown--)
        if (!continues_character(held->bytes[held->shown - 1]))
            echo(job, settings, "\b \b", 3);
}

static size_t last_character(const struct held_line *held)
{
    size_t at = held->length;

    while (at > 0 && continues_character(held->bytes[--at]))
        continue;
    return at;
}

/* gVisor echoes the line when it gets it, so our own echo of it goes first. */
static void release(struct job *job, const struct termios *settings)
{
    struct held_line *held = &job->held;

    rub_out(job, settings, 0);
    memcpy(job->input.bytes + job->input.end, held->bytes, held->length);
    job->input.end += held->length;
    held->length = 0;
}

static int signal_for(const struct termios *settings, cc_t key)
{
    const cc_t *keys = settings->c_cc;

    if (!(settings->c_lflag & ISIG) || key == _POSIX_VDISABLE)
        return 0;
    return key == keys[VINTR] ? SIGINT : key == keys[VQUIT] ? SIGQUIT : key == keys[VSUSP] ? SIGTSTP : 0;
}

static void press(struct job *job, const struct termios *settings, cc_t key)
{
    struct held_line *held = &job->held;
    const bool edits = settings->c_lflag & ICANON;

    if (signal_for(settings, key)) {
        held->length = held->shown = 0;
        echo(job, settings, (const cc_t[]){'^', key ^ 0x40}, 2);
        keys_signal(job, signal_for(settings, key));
    } else if (edits && key != _POSIX_VDISABLE &&
               (key == settings->c_cc[VERASE] || key == settings->c_cc[VKILL])) {
        held->length = key == settings->c_cc[VKILL] ? 0 : last_character(held);
        rub_out(job, settings, held->length);
    } else {
        held->bytes[held->length++] = (char)key;
        if (!edits || key == '\r' || key == '\n' || key == settings->c_cc[VEOF] || held->length == MAX_TYPED)
            release(job, settings);
    }
}

void keys_take(struct job *job, const char *typed, size_t length)
{
    struct held_line *held = &job->held;
    struct termios settings = {0};

    (void)tcgetattr(job->master, &settings);
    for (size_t i = 0; i < length; i++)
        press(job, &settings, (cc_t)typed[i]);
    echo(job, &settings, held->bytes + held->shown, held->length - held->shown);
    held->shown = held->length;
}
