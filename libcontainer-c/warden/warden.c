/* The warden's main loop, which watches a process from its launch to its end. */
#include "libcontainer-c/warden/warden.h"

#include "base/clock.h"
#include "base/log.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/warden/suspend.h"
#include "libcontainer-c/warden/watchdog.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { LEAST_CPU_CHECK_MS = 5, DYING_MS = 200 };

bool warden_open(struct warden *warden, struct error *err)
{
    sigset_t held;

    /* Signals are blocked and read from a signalfd, so that Ctrl-Z cannot stop the clock while the workload
     * runs on. */
    sigfillset(&held);
    sigdelset(&held, SIGALRM);
    sigprocmask(SIG_BLOCK, &held, NULL);

    /* The relay has a signalfd of its own for this one. */
    if (warden->plan->enforced)
        sigdelset(&held, SIGIO);
    warden->signals = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
    return warden->signals >= 0 || fail_errno(err, "signalfd");
}

bool warden_guard_cgroup(struct warden *warden, struct error *err)
{
    const uint64_t *limits = warden->plan->limits;

    warden->before = cgroup_read_usage(warden->cgroup);
    if (limits[LIMIT_CPU_TIME] != NO_LIMIT && !cgroup_read_cpu(warden->cgroup, &warden->before.cpu_ns, err))
        return fail_within(err, "limits.cpuTime cannot be applied");
    return memory_guard(warden, err) || fail_within(err, "limits.memory cannot be applied");
}

/* No watchdog is needed where init is a program of ours and pid 1. It keeps its parent-death signal, and when
 * it dies the kernel kills all else in its pid namespace. */
bool warden_start_watchdog(struct warden *warden, struct error *err)
{
    const struct sandbox_plan *plan = warden->plan;
    const bool init_is_ours = plan->idle || plan->has_reaper || plan_runs_on(plan) != BACKEND_NATIVE;

    if (warden->watchdog >= 0 || !plan->enforced ||
        (init_is_ours && config_makes_namespace(&plan->config, NS_PID)))
        return true;
    warden->watchdog = watchdog_start(warden->child->pidfd, warden->cgroup, err);
    return warden->watchdog >= 0;
}

void warden_start_clock(struct warden *warden)
{
    struct error unknown;

    /* The CPU time that a guest kernel took to boot is not charged to the workload. */
    if (warden->child->exit_report >= 0 && warden->cgroup->directories.count > 0 &&
        !cgroup_read_cpu(warden->cgroup, &warden->before.cpu_ns, &unknown))
        log_debug("%s", unknown.message);
    warden->started_ms = clock_now_ms();
    if (warden->plan->limits[LIMIT_CPU_TIME] != NO_LIMIT)
        warden->cpu_check_ms = warden->started_ms;

    /* A user has only 128 fanotify groups, and many long-lived sandboxes would take them all. */
    if (warden->plan->has_reaper && !warden->plan->lasting)
        scratch_watch_start(&warden->scratch, warden->child->tmpfs);
}

/* The process leads a session, so its group is what an exec has in place of a cgroup. */
static void kill_workload(const struct warden *warden)
{
    pidfd_signal(warden->child->pidfd, SIGKILL);
    kill(-warden->child->pid, SIGKILL);
}

static void kill_all(const struct warden *warden)
{
    struct error err;

    kill_workload(warden);
    if (!cgroup_kill(warden->cgroup, &err))
        log_warning("%s", err.message);
}

bool warden_is_ending(const struct warden *warden)
{
    return warden->stopped_by != LIMITS || warden->stated.reason;
}

void warden_end(struct warden *warden, struct stated_ending ending)
{
    if (warden_is_ending(warden))
        return;
    warden->stated = ending;
    kill_all(warden);
}

static void stop(struct warden *warden, enum limit limit)
{
    warden->caps_hit |= 1U << limit;
    if (warden->stopped_by != LIMITS)
        return;
    warden->stopped_by = limit;
    warden->cpu_check_ms = warden->memory.check_ms = NEVER;
    kill_all(warden);
}

static int64_t wall_deadline(const struct warden *warden)
{
    const uint64_t limit = warden->plan->limits[LIMIT_WALL_TIME];

    return limit == NO_LIMIT || warden->started_ms == NEVER || warden->stopped_by != LIMITS
               ? NEVER
               : warden->started_ms + (int64_t)limit;
}

/* The kernel has no alarm for a cgroup's CPU time, so look again when it could first have run out. */
static void check_cpu_time(struct warden *warden, int64_t now)
{
    const uint64_t limit_ms = warden->plan->limits[LIMIT_CPU_TIME];
    uint64_t used_ns = 0;
    struct error err;
    const bool known = cgroup_read_cpu(warden->cgroup, &used_ns, &err);
    const uint64_t used_ms = (used_ns - warden->before.cpu_ns) / 1000000;

    if (!known || used_ms >= limit_ms)
        stop(warden, LIMIT_CPU_TIME);
    else
        warden->cpu_check_ms =
            now +
            MAX((int64_t)(limit_ms - used_ms) / MAX(sysconf(_SC_NPROCESSORS_CONF), 1), LEAST_CPU_CHECK_MS);

    /* The warning comes after the kill, because a stderr that nobody reads would hold the kill up. */
    if (!known)
        log_warning("%s", err.message);
}

static void check_caps(struct warden *warden, const struct pollfd memory_events[MEMORY_ALARMS])
{
    const int64_t now = clock_now_ms();

    if (!memory_check(warden, memory_events))
        stop(warden, LIMIT_MEMORY);
    if (warden->relay.over_cap)
        stop(warden, LIMIT_OUTPUT);
    if (now >= warden->cpu_check_ms)
        check_cpu_time(warden, now);
    if (now >= wall_deadline(warden))
        stop(warden, LIMIT_WALL_TIME);
}

/* These signals are about the warden's own children, writes and timer, and are not passed on. */
static bool is_own_signal(const struct signalfd_siginfo *caught)
{
    return caught->ssi_signo == SIGCHLD || caught->ssi_signo == SIGPIPE || caught->ssi_signo == SIGXFSZ ||
           caught->ssi_code == SI_TIMER;
}

/* Returns whether there was a SIGCHLD, which is also how `kill`, `delete` and `update` say that they have
 * acted. */
static bool pass_signals_on(struct warden *warden)
{
    struct signalfd_siginfo caught;
    bool nudged = false;

    while (read(warden->signals, &caught, sizeof caught) == sizeof caught) {
        const int signal = (int)caught.ssi_signo;

        if (signal == SIGWINCH && warden->relay.master >= 0)
            relay_follow_size(&warden->relay);
        else if (signal == SIGTSTP && warden->plan->has_reaper && warden->relay.master < 0)
            warden_suspend(warden, wall_deadline(warden));
        else if (!is_own_signal(&caught))
            pidfd_signal(warden->child->pidfd, signal);
        nudged |= signal == SIGCHLD;
        warden->interrupted |= signal == SIGINT && caught.ssi_code == SI_KERNEL;
    }
    return nudged;
}

/* A pid namespace's init cannot finish dying while an exec in it is unreaped, which is up to the exec's
 * caller. Once nothing runs, the receipt does not wait for that. */
static void notice_stuck_dying(struct warden *warden)
{
    OWNED_ARENA arena = {0};
    pid_list members;
    struct error unknown;
    int status = 0;

    if (pidfd_await(warden->child->pidfd, 0) || !process_is_exiting(warden->child->pid, &status) ||
        warden->cgroup->directories.count == 0 ||
        pidfd_await(warden->child->pidfd, clock_now_ms() + DYING_MS) ||
        !cgroup_members(&arena, warden->cgroup, &members, &unknown) || members.count > 0)
        return;
    warden->stuck_status = SOME(status);
}

bool warden_watch(struct warden *warden, int fd)
{
    enum {
        AWAITED = RELAY_INTERESTS,
        INIT,
        SIGNALS,
        MEMORY,
        CONTAINER = MEMORY + MEMORY_ALARMS,
        WATCHDOG,
        IDLE_DNS,
        DISK,
        SCRATCH,
        WATCHED
    };

    while (!warden->stuck_status.set) {
        struct pollfd events[WATCHED] = {
            [AWAITED] = {.fd = fd, .events = POLLIN},
            [INIT] = {.fd = warden->child->pidfd, .events = POLLIN},
            [SIGNALS] = {.fd = warden->signals, .events = POLLIN},
            [MEMORY + KILL_ALARM] = warden->memory.alarms[KILL_ALARM],
            [MEMORY + LEVEL_ALARM] = warden->memory.alarms[LEVEL_ALARM],
            [CONTAINER] = {.fd = warden->container, .events = POLLIN},
            [WATCHDOG] = {.fd = warden->lost_watchdog ? -1 : warden->watchdog, .events = POLLIN},
            [IDLE_DNS] = {.fd = warden->egress.idle_dns, .events = POLLIN},
            [DISK] = {.fd = warden->started_ms == NEVER ? -1 : warden->disk.channel, .events = POLLIN},
            [SCRATCH] = {.fd = scratch_watch_fd(&warden->scratch), .events = POLLIN},
        };

        /* Input stays with the caller until there is a workload to read it. */
        relay_interests(&warden->relay, events);
        if (warden->started_ms == NEVER)
            events[STREAM_INPUT].fd = -1;

        const int64_t deadline = MIN(wall_deadline(warden), warden->cpu_check_ms);
        const int64_t next_look = MIN(warden->memory.check_ms, scratch_watch_deadline(&warden->scratch));
        wake_up_at(&warden->wake_up, deadline);
        (void)poll(events, WATCHED, clock_timeout_until(MIN(deadline, next_look)));
        warden->caps_hit |=
            scratch_watch_serve(&warden->scratch, warden->child->tmpfs, events[SCRATCH].revents != 0);

        /* Once the process has ended, a signal stays queued: it is for the waits that come next. */
        const bool nudged = events[SIGNALS].revents && !events[INIT].revents && pass_signals_on(warden);
        if (events[CONTAINER].revents) {
            kill_workload(warden);
            warden->container = -1;
        }
        if (events[WATCHDOG].revents) {
            warden->lost_watchdog = true;
            kill_all(warden);
        }
        if (events[DISK].revents && !disk_watch_hear(&warden->disk)) {
            disk_watch_end(&warden->disk);
            stop(warden, warden->disk.verdict.limit);
        }
        if (events[INIT].revents && !events[AWAITED].revents)
            return false;
        if (events[IDLE_DNS].revents)
            egress_start_on_demand(&warden->egress);
        relay_serve(&warden->relay, events);
        if (nudged && !memory_follow_limit(warden))
            stop(warden, LIMIT_MEMORY);
        check_caps(warden, &events[MEMORY]);
        if (events[AWAITED].revents || (events[DISK].revents && warden->plan->lasting && fd >= 0))
            return true;
        if (nudged || warden_is_ending(warden))
            notice_stuck_dying(warden);
    }
    return false;
}
