#include "libcontainer-c/warden/suspend.h"

#include "base/log.h"
#include "libcontainer-c/linux/freezer_lock.h"
#include "libcontainer-c/warden/watchdog.h"

#include <signal.h>

/* The timer is set this much late, so that a warden that is running has moved the timer on before it fires.
 */
enum { SLACK_MS = 50 };

void wake_up_at(struct wake_up *wake_up, int64_t deadline_ms)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};

    if (deadline_ms == wake_up->deadline_ms)
        return;
    wake_up->exists = wake_up->exists || timer_create(CLOCK_MONOTONIC, &event, &wake_up->timer) == 0;

    const int timeout_ms = clock_timeout_until(deadline_ms);
    const int64_t ms = timeout_ms < 0 ? 0 : (int64_t)timeout_ms + SLACK_MS;
    const struct itimerspec when = {.it_value = {ms / 1000, ms % 1000 * 1000000}};
    if (wake_up->exists && timer_settime(wake_up->timer, 0, &when, NULL) == 0)
        wake_up->deadline_ms = deadline_ms;
}

void warden_suspend(struct warden *warden, int64_t wall_deadline_ms)
{
    const bool was_paused = freezer_is_paused(warden->state_directory, warden->cgroup);
    struct error err;

    /* A frozen process does not die with its parent, so someone has to thaw it if we are killed meanwhile. */
    if (warden->watchdog < 0)
        warden->watchdog = watchdog_start(warden->child->pidfd, warden->cgroup, &err);
    if (warden->watchdog < 0 ||
        (!was_paused && !freezer_set_paused(warden->state_directory, warden->cgroup, true, &err))) {
        log_debug("not stopping: %s", err.message);
        return;
    }
    wake_up_at(&warden->wake_up, wall_deadline_ms);
    /* The warden stops by SIGTSTP's default action, so that the shell reports an ordinary stop. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    (void)raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    if (!was_paused && clock_now_ms() < wall_deadline_ms &&
        !freezer_set_paused(warden->state_directory, warden->cgroup, false, &err))
        log_warning("%s", err.message);
}
