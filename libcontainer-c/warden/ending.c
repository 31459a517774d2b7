/* What the warden does once its process has ended: it kills what is left, and gathers the outcome from the
 * process's status, the cgroup's counters and its own notes. */
#include "libcontainer-c/warden/warden.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/warden/ending_rules.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

/* The process is not reaped, so that its status can still pass to the engine. */
static void read_status(const struct warden *warden, struct ending_facts *facts)
{
    const int stuck = (int)warden->stuck_status.value;
    siginfo_t info = {0};

    if (warden->stuck_status.set) {
        info.si_code = WIFEXITED(stuck) ? CLD_EXITED : CLD_KILLED;
        info.si_status = WIFEXITED(stuck) ? WEXITSTATUS(stuck) : WTERMSIG(stuck);
    } else if (warden->child->pid == 0 ||
               TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)warden->child->pid, &info, WEXITED | WNOWAIT)) < 0) {
        facts->status = 1;
        return;
    }
    facts->signal = info.si_code == CLD_EXITED ? 0 : info.si_status;
    facts->status = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

/* Returns the memory limit that a guest's kernel ended the workload for, or 0. */
static uint64_t read_exit_report(struct warden *warden, struct ending_facts *facts, loss_list *losses)
{
    struct exit_report report;
    struct error err;

    if (!backend_exit_report(warden->child, &report, &err))
        facts->breakdown = arena_strdup(warden->arena, err.message);
    if (facts->signal == 0 && report.signal != 0 && facts->status == 128 + report.signal)
        facts->signal = report.signal;
    if (report.jobs_killed)
        LIST_PUSH(warden->arena, *losses,
                  (struct loss){.subject = "background jobs",
                                .reason = "they were killed in their sleep, and may have had work left: have "
                                          "the command wait for them"});
    warden->caps_hit |= report.caps_hit;
    if (report.caps_hit & 1U << LIMIT_MEMORY)
        warden->memory.killed_ms = clock_now_ms();
    return report.memory_limit;
}

static void add_wardens_facts(const struct warden *warden, uint64_t guests_memory_limit,
                              struct ending_facts *facts)
{
    const struct disk_verdict *disk = &warden->disk.verdict;
    uint64_t *memory = &facts->limits[LIMIT_MEMORY];

    facts->started = warden->started_ms != NEVER;
    facts->stopped_by = warden->stopped_by;
    facts->stated = warden->stated;
    if (warden->stopped_by == disk->limit && !text_is_empty(disk->reason))
        facts->stop_reason = arena_strdup(warden->arena, disk->reason);

    /* A shell whose child the kernel kills may pass that status on before the warden gets to it. */
    facts->out_of_memory = facts->status == KILLED_STATUS && memory_explains_kill(warden);
    facts->lost_watchdog = warden->lost_watchdog;
    facts->output_cut = warden->relay.over_cap && !warden->relay.detached;
    memcpy(facts->limits, warden->plan->limits, sizeof facts->limits);

    /* `update` may have changed the memory limit since the plan was made. */
    if (guests_memory_limit) {
        *memory = guests_memory_limit;
    } else if (facts->status == KILLED_STATUS && *memory != NO_LIMIT && warden->memory.cgroup) {
        const uint64_t in_cgroup = cgroup_memory_limit(warden->memory.cgroup);

        *memory = in_cgroup == NO_LIMIT ? *memory : in_cgroup;
    }
}

static void count_usage(struct warden *warden, struct outcome *outcome)
{
    const struct cgroup_usage usage = cgroup_read_usage(warden->cgroup);

    memory_conclude(warden, &usage);
    if (usage.refused_forks > warden->before.refused_forks)
        warden->caps_hit |= 1U << LIMIT_PIDS;
    outcome->cpu_ms = usage.cpu_ns >= warden->before.cpu_ns && usage.cpu_ns > 0
                          ? SOME((int64_t)((usage.cpu_ns - warden->before.cpu_ns) / 1000000))
                          : (struct maybe){0};
    outcome->peak_memory_bytes = (struct maybe){usage.peak_memory > 0, (int64_t)usage.peak_memory};
}

/* The files are taken only if every process is dead, since a live one could swap them while they are read. */
static void hand_over_artifacts(const struct warden *warden, struct outcome *outcome)
{
    if (warden->artifacts.directory < 0 || warden->started_ms == NEVER)
        return;
    if (!text_equal(outcome->teardown, TEARDOWN_CLEAN)) {
        artifacts_withhold(warden->arena, "a process of the workload could not be ended", outcome);
        return;
    }

    OWNED_FD output =
        backend_open_scratch(warden->child, warden->plan, warden->artifacts.own_layer, OUTPUT_PLACE);
    struct error err;
    if (output >= 0) {
        artifacts_hand_over(warden->arena, output, &warden->artifacts, outcome);
    } else if (errno != ENOENT) {
        fail_errno(&err, OUTPUT_PLACE " could not be opened");
        artifacts_withhold(warden->arena, err.message, outcome);
    }
}

/* The line goes after what the workload wrote there, since the kubelet keeps the end of the file. */
static void write_termination_log(struct warden *warden, const struct outcome *outcome)
{
    OWNED_FD log = fd_take(&warden->termination_log);
    const off_t end = log >= 0 && outcome->key ? lseek(log, 0, SEEK_END) : -1;
    char last = '\n';

    if (end < 0 || (end > 0 && pread(log, &last, 1, end - 1) != 1))
        return;
    dprintf(log, "%s%s\n", last == '\n' ? "" : "\n", warden_last_line(warden, outcome));
}

/* However a run ended, the gateway gets at least this long to deliver its last bytes, which may need a round
 * trip. */
enum { GRACE_MS = 1000 };

/* The wait ends on a hang-up too, and on the SIGURG by which `kill` and `delete` say that they have acted. */
#define INTERRUPTIONS (STOP_SIGNALS | SIGNAL_BIT(SIGHUP))

static enum departure await_delivery(struct warden *warden, int supervisor, bool is_stopped)
{
    enum { SUPERVISOR, SIGNALS, CANCEL, WATCHED };
    const uint64_t wall_time = warden->plan->limits[LIMIT_WALL_TIME];
    const int64_t grace_ms = clock_now_ms() + GRACE_MS;
    const int64_t wall_ms = wall_time == NO_LIMIT || warden->started_ms == NEVER
                                ? NEVER
                                : warden->started_ms + (int64_t)wall_time;

    for (;;) {
        const int64_t deadline_ms = is_stopped ? grace_ms : MAX(grace_ms, wall_ms);
        struct pollfd events[WATCHED] = {
            [SUPERVISOR] = {.fd = supervisor, .events = POLLIN},
            [SIGNALS] = {.fd = warden->signals, .events = POLLIN},
            [CANCEL] = {.fd = is_stopped ? -1 : warden->egress.cancel, .events = POLLIN},
        };

        (void)poll(events, WATCHED, clock_timeout_until(deadline_ms));
        if (events[SUPERVISOR].revents)
            return MEMBER_DELIVERS;
        if (clock_now_ms() >= deadline_ms)
            return is_stopped ? MEMBER_INTERRUPTED : MEMBER_OUT_OF_TIME;
        if (events[CANCEL].revents || (events[SIGNALS].revents && (signals_read(warden->signals) &
                                                                   (INTERRUPTIONS | SIGNAL_BIT(SIGURG)))))
            is_stopped = true;
    }
}

/* Waits for the gateway to deliver what the dead workload has sent. That lasts while the servers take more,
 * until the wall time is over or the warden is asked to stop. The outcome gets the network's sums and losses.
 * `was_stopped` says that someone has asked already. */
static void leave_network(struct warden *warden, bool was_stopped, struct outcome *outcome)
{
    const int supervisor = egress_start_leaving(&warden->egress);

    if (supervisor < 0)
        return;

    /* On a raw terminal, Ctrl-C would be a byte that nobody reads. */
    if (warden->relay.restores_outer)
        (void)tcsetattr(STDIN_FILENO, TCSANOW, &warden->relay.outer_settings);
    was_stopped |= signals_contain(INTERRUPTIONS, (int)outcome->exit_code.value - 128);
    egress_leave(&warden->egress, await_delivery(warden, supervisor, was_stopped), outcome);
}

struct outcome warden_conclude(struct warden *warden, const char *failure, uint64_t signals_from_kill)
{
    struct ending_facts facts = {.failure = failure, .signals_from_kill = signals_from_kill};
    struct error err;

    read_status(warden, &facts);

    struct outcome outcome = {
        .exit_code = SOME(facts.status), .work = warden->work, .teardown = TEARDOWN_CLEAN};
    const uint64_t guests_memory_limit = read_exit_report(warden, &facts, &outcome.losses);
    warden->fatal_signal = facts.signal;
    outcome.wall_ms = SOME(warden->started_ms == NEVER ? 0 : clock_now_ms() - warden->started_ms);
    if (!cgroup_kill(warden->cgroup, &err))
        outcome.teardown = arena_strdup(warden->arena, err.message);
    if (warden->watchdog >= 0)
        pidfd_signal(warden->watchdog, SIGKILL);
    count_usage(warden, &outcome);
    fd_close(&warden->secrets);
    disk_watch_end(&warden->disk);
    if (warden->disk.verdict.limit != LIMITS)
        warden->caps_hit |= 1U << warden->disk.verdict.limit;
    hand_over_artifacts(warden, &outcome);

    /* With its processes dead, these descriptors are all that keeps scratch in being. */
    warden->caps_hit |= scratch_look(warden->child->tmpfs);
    scratch_watch_close(&warden->scratch);
    FOR_EACH (tmpfs, warden->child->tmpfs)
        fd_close(tmpfs);

    relay_collect(&warden->relay, &outcome);
    if (warden->relay.over_cap)
        warden->caps_hit |= 1U << LIMIT_OUTPUT;
    for (enum limit limit = 0; limit < LIMITS; limit++) {
        const char *holder = warden->caps_watched & 1U << limit ? "watched" : "kernel";
        if (warden->caps_hit & 1U << limit)
            LIST_PUSH(warden->arena, outcome.caps_hit, limit_name(limit));
        if (warden->plan->limits[limit] != NO_LIMIT)
            LIST_PUSH(warden->arena, outcome.enforcement, (struct pair){limit_name(limit), holder});
    }

    /* The network comes after the output and the artifacts, since the wait for it may be long. */
    leave_network(warden, warden->stated.reason || signals_contain(signals_from_kill, SIGKILL), &outcome);
    add_wardens_facts(warden, guests_memory_limit, &facts);
    ending_name(warden->arena, &facts, &outcome);
    write_termination_log(warden, &outcome);
    return outcome;
}

void warden_reap(const struct warden *warden)
{
    if (warden->child->pid > 0)
        (void)waitpid(warden->child->pid, NULL, WNOHANG);
}
