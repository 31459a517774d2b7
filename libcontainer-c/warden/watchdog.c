#include "libcontainer-c/warden/watchdog.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/linux/process.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* If the watchdog dies early, the warden sees that and ends the container. */
static _Noreturn void watchdog_main(int warden, int init, const struct cgroup *cgroup)
{
    const int kept[] = {warden, init, log_descriptor()};
    struct error err;

    if (process_become_helper("runcage-tether", kept, COUNT_OF(kept), &err) &&
        (pidfd_await(warden, NEVER) || fail_errno(&err, "wait for the warden"))) {
        pidfd_signal(init, SIGKILL);
        if (cgroup_kill(cgroup, &err))
            _exit(0);
    }
    log_warning("the warden's watchdog: %s", err.message);
    _exit(1);
}

int watchdog_start(int init, const struct cgroup *cgroup, struct error *err)
{
    OWNED_FD warden = pidfd_for(getpid());
    const pid_t pid = warden < 0 ? -1 : fork();

    if (pid == 0)
        watchdog_main(warden, init, cgroup);

    /* A caller that gives up on a `run` tends to kill its whole process group. */
    const int watchdog = pid > 0 && setpgid(pid, pid) == 0 ? pidfd_for(pid) : -1;
    if (watchdog < 0)
        fail_errno(err, "tie the container to its warden");
    if (watchdog < 0 && pid > 0 && kill(pid, SIGKILL) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return watchdog;
}

void watchdog_reap(int *watchdog)
{
    enum { DYING_MS = 1000 };

    if (*watchdog >= 0 && pidfd_await(*watchdog, clock_now_ms() + DYING_MS))
        (void)waitid(P_PIDFD, (id_t)*watchdog, &(siginfo_t){0}, WEXITED | WNOHANG);
    fd_close(watchdog);
}
