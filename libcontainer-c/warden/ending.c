/* How a run ended: from init's status, the cgroup's counters and what the warden did. */
#include "libcontainer-c/warden/warden.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/warden/network_wait.h"
#include "libcontainer-c/warden/watchdog.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KILLED_STATUS = 128 + SIGKILL };

static const struct cap_ending {
    enum limit limit;
    enum ending ending;
    const char *words;
} cap_endings[] = {
    {LIMIT_WALL_TIME, ENDING_WALL_TIME, "wall time"}, {LIMIT_CPU_TIME, ENDING_CPU_TIME, "CPU time"},
    {LIMIT_MEMORY, ENDING_MEMORY, "memory"},          {LIMIT_OUTPUT, ENDING_OUTPUT, "output"},
    {LIMIT_SCRATCH, ENDING_SCRATCH, "scratch"},       {LIMIT_SCRATCH_FILES, ENDING_SCRATCH, "scratch file"},
};

struct exit {
    int status;
    int signal;            /* 0 if it exited by itself */
    const char *breakdown; /* why the sandbox ended before the workload did; may be NULL */
    uint64_t inner_memory; /* the limit that a guest's kernel ended it for; or 0 */
};

static struct exit read_inits_exit(const struct warden *warden)
{
    const struct backend_child *sandbox = warden->child;
    const int stuck = (int)warden->stuck_status.value;
    siginfo_t info = {0};

    if (warden->stuck_status.set)
        return WIFEXITED(stuck) ? (struct exit){.status = WEXITSTATUS(stuck)}
                                : (struct exit){.status = 128 + WTERMSIG(stuck), .signal = WTERMSIG(stuck)};
    if (sandbox->pid == 0 ||
        TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)sandbox->pid, &info, WEXITED | WNOWAIT)) < 0)
        return (struct exit){.status = 1};
    if (info.si_code == CLD_EXITED)
        return (struct exit){.status = info.si_status};
    return (struct exit){.status = 128 + info.si_status, .signal = info.si_status};
}

static struct exit read_exit(struct warden *warden)
{
    struct exit exit = read_inits_exit(warden);
    struct error err;
    struct exit_report word;

    if (!backend_exit_report(warden->child, &word, &err))
        exit.breakdown = arena_strdup(warden->arena, err.message);
    if (exit.signal == 0 && word.signal != 0 && exit.status == 128 + word.signal)
        exit.signal = word.signal;
    exit.inner_memory = word.memory_limit;
    warden->caps_hit |= word.caps_hit;
    if (word.caps_hit & 1U << LIMIT_MEMORY)
        warden->memory.killed_ms = clock_now_ms();
    return exit;
}

/* `update` may have changed it since the plan. */
static uint64_t memory_limit_hit(const struct warden *warden, struct exit exit)
{
    const uint64_t planned = warden->plan->limits[LIMIT_MEMORY];
    const uint64_t in_cgroup =
        planned != NO_LIMIT && warden->memory.cgroup ? cgroup_memory_limit(warden->memory.cgroup) : NO_LIMIT;

    return exit.inner_memory ? exit.inner_memory : in_cgroup != NO_LIMIT ? in_cgroup : planned;
}

static void end_by_cap(const struct warden *warden, enum limit limit, struct exit exit,
                       struct outcome *outcome)
{
    const uint64_t value =
        limit == LIMIT_MEMORY ? memory_limit_hit(warden, exit) : warden->plan->limits[limit];

    FOR_EACH_IN_ARRAY (cap, cap_endings) {
        if (cap->limit != limit)
            continue;
        outcome->ending = cap->ending;
        outcome->key = value == NO_LIMIT ? NULL : limit_key(limit)->name;
        outcome->reason = value == NO_LIMIT ? "killed by the kernel for lack of memory"
                                            : arena_format(warden->arena, "%s limit of %s reached",
                                                           cap->words, limit_format(limit, value).text);
    }
    if (limit == warden->disk.verdict.limit && !text_is_empty(warden->disk.verdict.reason))
        outcome->reason = arena_strdup(warden->arena, warden->disk.verdict.reason);
}

static void name_ending(const struct warden *warden, struct exit exit, struct circumstances circumstances,
                        struct outcome *outcome)
{
    /* While it waits to start, init answers a signal by exiting as if it had been killed by it. */
    const int signal = (warden->started_ms == NEVER || exit.breakdown) && exit.status > 128
                           ? exit.status - 128
                           : exit.signal;
    const bool sent_by_kill =
        signal > 0 && signal <= 64 && (circumstances.signals_from_kill >> (signal - 1) & 1);

    /* A shell whose child the kernel kills may pass that status on before the warden gets to it. */
    const bool out_of_memory = exit.status == KILLED_STATUS && memory_explains_kill(warden);

    if (circumstances.failure) {
        outcome->ending = ENDING_FAILED;
        outcome->reason = circumstances.failure;

        /* The status that the caller gets, and not that of a process that may have been killed for it. */
        outcome->exit_code = SOME(exit.status == 255 ? 255 : 1);
    } else if (signal == SIGKILL && warden->stopped_by != LIMITS) {
        end_by_cap(warden, warden->stopped_by, exit, outcome);
    } else if (out_of_memory && !sent_by_kill) {
        end_by_cap(warden, LIMIT_MEMORY, exit, outcome);
    } else if (exit.breakdown && !sent_by_kill) {
        outcome->ending = ENDING_FAILED;
        outcome->reason = exit.breakdown;
        outcome->key = "backend";
    } else if (signal == SIGKILL && warden->lost_watchdog) {
        outcome->ending = ENDING_LOST;
        outcome->reason = "the warden's tether died";
    } else if (warden->relay.over_cap && !warden->relay.detached && !sent_by_kill) {
        /* It ended before the cap could end it, which is a matter of chance that the caller should not see.
         */
        end_by_cap(warden, LIMIT_OUTPUT, exit, outcome);
        outcome->exit_code = SOME(KILLED_STATUS);
    } else if (signal != 0) {
        outcome->ending = sent_by_kill ? ENDING_KILLED : ENDING_SIGNALED;
        outcome->reason = arena_format(warden->arena, "ended by signal %d%s", signal,
                                       sent_by_kill ? " from kill or delete" : "");
    } else {
        outcome->ending = ENDING_EXITED;
        outcome->reason = arena_format(warden->arena, "exited with status %d", exit.status);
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

/* Only once nothing can change the files any more. */
static void hand_over_artifacts(const struct warden *warden, struct outcome *outcome)
{
    if (warden->artifacts.directory < 0 || warden->started_ms == NEVER)
        return;
    if (!text_equal(outcome->teardown, TEARDOWN_CLEAN)) {
        artifacts_withhold(warden->arena, "a process of the workload could not be ended", outcome);
        return;
    }

    OWNED_FD output = backend_open_scratch(warden->child, warden->plan, OUTPUT_PLACE);
    struct error err;
    if (output >= 0) {
        artifacts_hand_over(warden->arena, output, &warden->artifacts, outcome);
    } else if (errno != ENOENT) {
        fail_errno(&err, OUTPUT_PLACE " could not be opened");
        artifacts_withhold(warden->arena, err.message, outcome);
    }
}

/* After what the workload wrote there, since the kubelet keeps the end of the file. */
static void write_termination_log(struct warden *warden, const struct outcome *outcome)
{
    OWNED_FD log = fd_take(&warden->termination_log);
    const off_t end = log >= 0 && outcome->key ? lseek(log, 0, SEEK_END) : -1;
    char last = '\n';

    if (end < 0 || (end > 0 && pread(log, &last, 1, end - 1) != 1))
        return;
    dprintf(log, "%s%s\n", last == '\n' ? "" : "\n", warden_last_line(warden, outcome));
}

static void list_caps(const struct warden *warden, struct outcome *outcome)
{
    for (enum limit limit = 0; limit < LIMITS; limit++) {
        const char *holder = warden->caps_watched & 1U << limit ? "watched" : "kernel";

        if (warden->caps_hit & 1U << limit)
            LIST_PUSH(warden->arena, outcome->caps_hit, limit_name(limit));
        if (warden->plan->limits[limit] != NO_LIMIT)
            LIST_PUSH(warden->arena, outcome->enforcement, (struct pair){limit_name(limit), holder});
    }
}

struct outcome warden_conclude(struct warden *warden, struct circumstances circumstances)
{
    const struct exit exit = read_exit(warden);
    struct outcome outcome = {.exit_code = SOME(exit.status), .teardown = TEARDOWN_CLEAN};
    struct error err;

    warden->fatal_signal = exit.signal;
    outcome.wall_ms = SOME(warden->started_ms == NEVER ? 0 : clock_now_ms() - warden->started_ms);
    if (!cgroup_kill(warden->cgroup, &err))
        outcome.teardown = arena_strdup(warden->arena, err.message);
    watchdog_stop(warden->watchdog);
    count_usage(warden, &outcome);
    fd_close(&warden->secrets);
    disk_watch_end(&warden->disk);
    if (warden->disk.verdict.limit != LIMITS)
        warden->caps_hit |= 1U << warden->disk.verdict.limit;
    hand_over_artifacts(warden, &outcome);

    /* With its processes dead, these descriptors are all that keeps scratch in being. */
    warden_check_scratch(warden);
    FOR_EACH (tmpfs, warden->child->tmpfs)
        fd_close(tmpfs);

    relay_collect(&warden->relay, &outcome);
    if (warden->relay.over_cap)
        warden->caps_hit |= 1U << LIMIT_OUTPUT;
    list_caps(warden, &outcome);

    /* After the output and the artifacts, since it may take long. */
    warden_leave_network(warden, circumstances.signals_from_kill >> (SIGKILL - 1) & 1, &outcome);
    name_ending(warden, exit, circumstances, &outcome);
    write_termination_log(warden, &outcome);
    return outcome;
}

void warden_reap(const struct warden *warden)
{
    if (warden->child->pid > 0)
        (void)waitpid(warden->child->pid, NULL, WNOHANG);
}
