/* Parses signal names, and resets signal handling. */
#include "base/signals.h"

#include "base/number.h"

#include <signal.h>
#include <string.h>
#include <strings.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

bool signals_contain(uint64_t set, int signal)
{
    return signal > 0 && signal <= 64 && (set & SIGNAL_BIT(signal));
}

int signals_hold_all(struct error *err)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);

    const int signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    return signals >= 0 || fail_errno(err, "signalfd") ? signals : -1;
}

uint64_t signals_read(int signalfd)
{
    struct signalfd_siginfo caught;
    uint64_t set = 0;

    while (read(signalfd, &caught, sizeof caught) == sizeof caught)
        set |= SIGNAL_BIT(caught.ssi_signo);
    return set;
}

static int realtime_from_name(const char *name)
{
    const bool from_least = strncasecmp(name, "RTMIN", 5) == 0;
    uint64_t offset = 0;

    if (!from_least && strncasecmp(name, "RTMAX", 5) != 0)
        return -1;
    if (name[5] && (name[5] != (from_least ? '+' : '-') || !number_parse_u64(name + 6, &offset)))
        return -1;
    if (offset > (uint64_t)(SIGRTMAX - SIGRTMIN))
        return -1;
    return from_least ? SIGRTMIN + (int)offset : SIGRTMAX - (int)offset;
}

int signal_from_name(const char *name)
{
    uint64_t number = 0;

    if (number_parse_u64(name, &number))
        return number < NSIG ? (int)number : -1;
    if (strncasecmp(name, "SIG", 3) == 0)
        name += 3;
    if (strcasecmp(name, "IO") == 0)
        return SIGIO;
    for (int signal = 1; signal < NSIG; signal++)
        if (sigabbrev_np(signal) && strcasecmp(name, sigabbrev_np(signal)) == 0)
            return signal;
    return realtime_from_name(name);
}

void signals_reset(void)
{
    /* A zeroed struct means the default action. The raw system call is needed because glibc's sigaction
     * refuses the two signals that glibc reserves, although its posix_spawn leaves them ignored. */
    const struct sigaction by_default = {0};

    for (int signal = 1; signal < NSIG; signal++)
        syscall(SYS_rt_sigaction, signal, &by_default, NULL, (NSIG - 1) / 8);
    signals_unblock();
}

void signals_unblock(void)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}
