#include "libcontainer-c/warden/memory.h"

#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/linux/cgroup_memory.h"
#include "libcontainer-c/warden/warden.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

enum { RECHECK_MS = 5, SUSPICION_MS = 1000, BLAME_MS = 5000 };
enum { MIB = 1 << 20, MIN_MARGIN = 128 * MIB, MAX_MARGIN = 512 * MIB, STEPS_IN_MARGIN = 8 };

static bool is_watched_below_cap(const struct sandbox_plan *plan)
{
    return plan->out_of_memory == OOM_ENDS_PROCESS && plan_runs_on(plan) == BACKEND_GVISOR;
}

/* The margin is what the workload may still allocate until the guest has killed. The level is a whole number
 * of MiB, so that the kernel stores it unchanged. */
static uint64_t level_below(uint64_t limit)
{
    const uint64_t margin = MIN(MIN(MAX(limit / 8, MIN_MARGIN), MAX_MARGIN), limit / 4);

    return (limit - margin) / MIB * MIB;
}

static bool watch_level(struct memory_watch *watch, uint64_t limit, struct error *err)
{
    const uint64_t earlier = level_below(watch->limit);

    watch->limit = limit;
    watch->held_at_kill = 0;
    fd_close(&watch->alarms[LEVEL_ALARM].fd);
    return cgroup_open_level_alarm(watch->cgroup, level_below(limit), earlier, &watch->alarms[LEVEL_ALARM],
                                   err);
}

static void begin(struct warden *warden, const struct cgroup *cgroup, uint64_t kills)
{
    warden->memory.cgroup = cgroup;
    warden->memory.kills = kills;
    if (is_watched_below_cap(warden->plan))
        warden->caps_watched |= 1U << LIMIT_MEMORY;
}

bool memory_guard(struct warden *warden, struct error *err)
{
    struct memory_watch *watch = &warden->memory;
    const struct sandbox_plan *plan = warden->plan;

    begin(warden, warden->cgroup, warden->before.oom_kills);
    fd_close(&watch->alarms[KILL_ALARM].fd);
    if (plan->limits[LIMIT_MEMORY] == NO_LIMIT)
        return true;
    if (plan_kernel_kills_one_process(plan))
        return cgroup_die_singly(watch->cgroup, &watch->alarms[KILL_ALARM], err);
    return cgroup_die_together(watch->cgroup, &watch->alarms[KILL_ALARM], err) &&
           (!is_watched_below_cap(plan) || watch_level(watch, plan->limits[LIMIT_MEMORY], err));
}

/* Where there is a guest, it tells the exec's proxy of a kill, and no alarm is needed. */
bool memory_observe(struct warden *warden, const struct cgroup *containers, int state, struct error *err)
{
    begin(warden, containers, cgroup_read_oom_kills(containers));
    if (!plan_kernel_kills_one_process(warden->plan))
        return true;
    warden->memory.kills_before = warden->memory.kills;
    warden->memory.claimed = openat(state, "memory-kills", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return cgroup_open_memory_alarm(containers, &warden->memory.alarms[KILL_ALARM], err);
}

/* Returns whether the count has grown. */
static bool note_kills(struct warden *warden, uint64_t kills)
{
    struct memory_watch *watch = &warden->memory;

    if (kills <= watch->kills)
        return false;
    watch->kills = kills;
    watch->killed_ms = clock_now_ms();
    warden->caps_hit |= 1U << LIMIT_MEMORY;
    return true;
}

/* A victim's memory takes a while to come back, and no second process is to die for that. So the guest is
 * told to kill again only if memory has grown further. */
static void check_level(struct warden *warden)
{
    struct memory_watch *watch = &warden->memory;
    const uint64_t level = level_below(watch->limit);
    const uint64_t held = cgroup_memory_held(watch->cgroup);

    watch->held_at_kill = MIN(watch->held_at_kill, held);
    if (held < level || held < watch->held_at_kill + (watch->limit - level) / STEPS_IN_MARGIN)
        return;
    watch->held_at_kill = held;
    warden->caps_hit |= 1U << LIMIT_MEMORY;
    backend_named(plan_runs_on(warden->plan))->free_memory(warden->child->pidfd);
}

bool memory_check(struct warden *warden, const struct pollfd events[MEMORY_ALARMS])
{
    struct memory_watch *watch = &warden->memory;
    const int64_t now = clock_now_ms();
    bool due = now >= watch->check_ms;

    for (int alarm = 0; alarm < MEMORY_ALARMS; alarm++) {
        if (!events[alarm].revents)
            continue;
        cgroup_reset_memory_alarm(&watch->alarms[alarm]);
        watch->alarmed_ms = now;
        due = true;
    }
    if (!due)
        return true;

    /* A v1 alarm comes before the kernel picks its victim, and memory that has grown is likely to grow on. */
    watch->check_ms = now < watch->alarmed_ms + SUSPICION_MS ? now + RECHECK_MS : NEVER;
    if (watch->limit > 0 && warden->started_ms != NEVER)
        check_level(warden);

    const bool killed = note_kills(warden, cgroup_read_oom_kills(watch->cgroup));
    return plan_kernel_kills_one_process(warden->plan) ||
           !(killed || (events[KILL_ALARM].revents && cgroup_caused_memory_alarm(watch->cgroup)));
}

bool memory_follow_limit(struct warden *warden)
{
    struct memory_watch *watch = &warden->memory;
    const uint64_t limit = watch->limit > 0 ? cgroup_memory_limit(watch->cgroup) : NO_LIMIT;
    struct error err;

    if (limit == NO_LIMIT || limit == watch->limit)
        return true;
    watch->check_ms = clock_now_ms();
    if (watch_level(watch, limit, &err))
        return true;
    log_warning("limits.memory cannot be watched: %s", err.message);
    return false;
}

void memory_conclude(struct warden *warden, const struct cgroup_usage *usage)
{
    const struct cgroup *watched = warden->memory.cgroup;

    if (watched)
        note_kills(warden, watched == warden->cgroup ? usage->oom_kills : cgroup_read_oom_kills(watched));
}

/* The kernel does not say whom it has killed, but one kill can end only one command. So the wardens of a
 * sandbox's execs count in a shared file how many kills they have taken as the reason for an ending. */
static bool claim_kill(const struct memory_watch *watch)
{
    uint64_t last = 0;

    if (watch->claimed < 0 || !fd_lock(watch->claimed, LOCK_EX))
        return true;
    (void)!pread(watch->claimed, &last, sizeof last, 0);

    const uint64_t next = MAX(last, watch->kills_before) + 1;
    if (next <= watch->kills)
        (void)!pwrite(watch->claimed, &next, sizeof next, 0);
    (void)!fd_lock(watch->claimed, LOCK_UN);
    return next <= watch->kills;
}

/* A shell whose child was killed passes the status on, perhaps after it has cleaned up. But where the
 * container outlives a kill, one of long ago says nothing about this status. */
bool memory_explains_kill(const struct warden *warden)
{
    const int64_t killed_ms = warden->memory.killed_ms;

    return killed_ms != NEVER && (warden->plan->out_of_memory == OOM_ENDS_SANDBOX ||
                                  (clock_now_ms() - killed_ms <= BLAME_MS && claim_kill(&warden->memory)));
}
