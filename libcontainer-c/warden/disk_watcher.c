/* The disk watcher's loop. Counting the workload's files is slow, so the watcher reads a cheap estimate, the
 * gauge, while the workload runs. When that may be past a cap, the workload is frozen and its files are
 * counted, so that it neither writes on during a long count nor moves files out of the way. */
#include "libcontainer-c/warden/disk_watcher.h"

#include "base/clock.h"
#include "base/text.h"
#include "libcontainer-c/linux/freezer_lock.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/socket.h>

enum {
    MIN_GAUGE_MS = 2,
    MAX_GAUGE_MS = 20,

    /* How many CPUs are assumed to write at once; more add little, as memory is only so fast. */
    WRITING_CPUS = 4,

    SAMPLE_MS = 100,
    BUSY_NS = 10000000, /* a workload that uses this much CPU time in one sample counts as busy */
    FREEZE_WAIT_MS = 20,
    MIN_COUNT_GAP_MS = 50,
    COUNT_GAP_FACTOR = 50, /* so counts that can wait take a fiftieth of the time */
    MAX_DOUBTFUL_COUNTS = 3,
    QUICK_COUNT_MS = 10, /* a count that takes no longer is made whenever the warden asks */
    OWN_PROCESSES = 2,   /* a lasting sandbox's reaper and spawner; it ends if either does */
};

static const struct disk_usage min_slack = {{256 << 20, 8192}};

const struct disk_usage disk_room_to_clean_up = {{1 << 20, 64}};

/* With the gauge this far past a cap, a count cannot wait. */
static const struct disk_usage margin = {{16 << 20, 1024}};

/* A lasting sandbox that gets this far past a cap, or a fifth of the cap if that is more, is ended. That
 * leaves time to find the process that grows and to end it alone. */
static const struct disk_usage min_last_resort = {{512 << 20, 65536}};

int64_t disk_half_slack(const struct disk_watcher *watcher, enum disk_resource resource)
{
    return MAX(watcher->cap.of[resource] / 10, min_slack.of[resource]) / 2;
}

static bool has_verdict(const struct disk_watcher *watcher)
{
    return watcher->verdict.limit != LIMITS;
}

static int64_t ceiling(const struct disk_watcher *watcher, enum disk_resource resource)
{
    return watcher->state.full ? watcher->ceiling.of[resource]
                               : MIN(watcher->ceiling.of[resource], watcher->floor_ceiling.of[resource]);
}

/* The workload may be frozen, so this never waits. A message that finds no room is no loss, because the next
 * holds the whole state too. */
void disk_watcher_tell(const struct disk_watcher *watcher, bool is_last)
{
    const struct disk_news news = {watcher->state, watcher->verdict, is_last};

    (void)send(watcher->channel, &news, sizeof news, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Returns false once the workload or the warden is dead. */
static bool take_questions(struct disk_watcher *watcher)
{
    char question;
    ssize_t length;

    while ((length = recv(watcher->channel, &question, 1, MSG_DONTWAIT)) > 0) {
        watcher->at_rest = question == DISK_AT_REST;
        watcher->deserted = false;
        watcher->questions += question != DISK_AT_REST && question != DISK_AT_WORK;
        watcher->wants_count |= question == DISK_IS_USED;
    }
    return length < 0 && errno == EAGAIN;
}

static bool is_asked(const struct disk_watcher *watcher)
{
    return watcher->state.answers != watcher->questions;
}

static void answer(struct disk_watcher *watcher)
{
    if (!is_asked(watcher))
        return;
    watcher->state.answers = watcher->questions;
    watcher->wants_count = false;
    disk_watcher_tell(watcher, false);
}

static void condemn(struct disk_watcher *watcher, enum disk_resource resource)
{
    watcher->verdict = (struct disk_verdict){.limit = disk_limit(resource)};
    if (watcher->floor_ceiling.of[resource] <
        (watcher->lasting ? watcher->cap : watcher->ceiling).of[resource])
        text_format(watcher->verdict.reason, sizeof watcher->verdict.reason,
                    "it went on writing while the host's disk was nearly out of %s",
                    resource == DISK_BYTES ? "space" : "inodes");
}

/* A lasting sandbox that passes a cap becomes full, and the warden then stops it from growing. Its ceilings
 * move up to just above what it has, so that any further growth is noticed as another overrun. */
static void judge_lasting(struct disk_watcher *watcher, struct disk_usage usage)
{
    struct disk_state *state = &watcher->state;
    const struct disk_state before = *state;
    bool full = false;
    bool grew = false;

    for (enum disk_resource resource = 0; resource < DISK_RESOURCES; resource++) {
        const int64_t allowed = MIN(watcher->cap.of[resource], watcher->floor_ceiling.of[resource]);
        const int64_t excess = usage.of[resource] - allowed;

        if (excess > MAX(allowed / 5, min_last_resort.of[resource]))
            condemn(watcher, resource);
        if (excess > 0 && !full) {
            state->limit = disk_limit(resource);
            state->at_floor = usage.of[resource] <= watcher->cap.of[resource];
        }
        full |= excess > 0;
        grew |= usage.of[resource] > ceiling(watcher, resource);
    }
    state->full = full;
    state->overruns += full && grew;
    for (enum disk_resource resource = 0; resource < DISK_RESOURCES && (!full || grew); resource++)
        watcher->ceiling.of[resource] =
            full ? usage.of[resource] + disk_room_to_clean_up.of[resource] : watcher->cap.of[resource];
    if (!has_verdict(watcher) && (full != before.full || state->overruns != before.overruns))
        disk_watcher_tell(watcher, false);
}

/* A cap that cannot be watched does not hold, so a failure of the watch ends the workload. */
static void give_up(struct disk_watcher *watcher, const struct error *err)
{
    if (has_verdict(watcher))
        return;
    watcher->verdict.limit = disk_limit(watcher->cap.of[DISK_BYTES] != NO_DISK_CAP ? DISK_BYTES : DISK_FILES);
    text_format(watcher->verdict.reason, sizeof watcher->verdict.reason, "scratch could not be measured: %s",
                err->message);
}

static bool needs_floor_ceiling(const struct disk_watcher *watcher, enum disk_resource resource)
{
    return watcher->gauge.room[resource] != ROOM_ENOUGH && watcher->cap.of[resource] != NO_DISK_CAP &&
           watcher->floor_ceiling.of[resource] == NO_DISK_CAP;
}

static void read_gauge(struct disk_watcher *watcher)
{
    struct error err;

    watcher->gauged_ms = clock_now_ms();
    if (!disk_gauge_read(&watcher->gauge, &err))
        give_up(watcher, &err);
    for (enum disk_resource resource = 0; resource < DISK_RESOURCES; resource++)
        if (watcher->gauge.room[resource] == ROOM_ENOUGH)
            watcher->floor_ceiling.of[resource] = NO_DISK_CAP;
}

static bool may_be_over(const struct disk_watcher *watcher)
{
    return watcher->gauge.at_most.of[DISK_BYTES] > ceiling(watcher, DISK_BYTES) ||
           watcher->gauge.at_most.of[DISK_FILES] > ceiling(watcher, DISK_FILES);
}

/* How long the fastest possible writer would need to get so far past a cap that a count cannot wait. The
 * result is negative if that has happened already. */
static int64_t ms_until_urgent(const struct disk_watcher *watcher)
{
    int64_t ms = MAX_GAUGE_MS;

    for (enum disk_resource resource = 0; resource < DISK_RESOURCES; resource++) {
        const int64_t room =
            ceiling(watcher, resource) + margin.of[resource] - watcher->gauge.at_most.of[resource];

        if (room < 0 || needs_floor_ceiling(watcher, resource))
            return -1;
        ms = MIN(ms, room / (disk_write_rate.of[resource] * WRITING_CPUS));
    }
    return ms;
}

/* The freezer lets a system call finish, and one `write` can be of 2 GiB. Only SIGKILL cuts it short, so a
 * workload that goes on growing far past its cap while it is being frozen is ended without a count. */
static void stop_runaway(struct disk_watcher *watcher)
{
    for (enum disk_resource resource = 0; resource < DISK_RESOURCES; resource++) {
        const int64_t likely = watcher->gauge.likely.of[resource];

        if (likely <= watcher->likely_before_count.of[resource] + margin.of[resource] ||
            likely <= MIN(watcher->cap.of[resource], ceiling(watcher, resource)) +
                          disk_half_slack(watcher, resource))
            continue;
        if (watcher->lasting)
            judge_lasting(watcher, watcher->gauge.likely);
        else
            condemn(watcher, resource);
    }
}

/* A count calls this again and again, so that the gauge is still read meanwhile. False calls the count off.
 */
static bool count_goes_on(void *context)
{
    struct disk_watcher *watcher = context;

    if (clock_now_ms() < watcher->gauged_ms + MIN_GAUGE_MS)
        return true;
    read_gauge(watcher);
    if (watcher->mode == WHILE_FREEZING && cgroup_is_frozen(watcher->search->cgroup))
        watcher->mode = WHILE_STILL;
    if (watcher->mode == WHILE_FREEZING)
        stop_runaway(watcher);

    /* A count that only checks the gauge can be long, and the warden need not wait for it. */
    if (watcher->mode == WHILE_RUNNING && !watcher->wants_count && take_questions(watcher) &&
        !may_be_over(watcher))
        answer(watcher);

    /* If the warden is dead, nobody else may be left to thaw the cgroup. */
    return !has_verdict(watcher) && poll(&(struct pollfd){.fd = watcher->channel}, 1, 0) == 0 &&
           (watcher->mode != WHILE_RUNNING || ms_until_urgent(watcher) >= 0);
}

/* Sets the gauge's likely figure by a count. Where some files could not be measured, or the disk is about to
 * be full, a count is not allowed to lower it. */
static bool count(struct disk_watcher *watcher, struct disk_usage *found, bool *doubtful)
{
    OWNED_DISK_COUNT count = {
        .go_on = count_goes_on, .context = watcher, .frozen = watcher->mode != WHILE_RUNNING};
    struct disk_gauge *gauge = &watcher->gauge;
    const int64_t began_ms = clock_now_ms();
    struct error err;

    *found = (struct disk_usage){0};
    if (!disk_count_unlinked(&count, watcher->search, found, &err) ||
        !disk_places_count(watcher->places, &count, found, &err)) {
        if (err.code != ECANCELED)
            give_up(watcher, &err);
        return false;
    }
    read_gauge(watcher);
    *doubtful =
        count.partial || MAX(gauge->room[DISK_BYTES], gauge->room[DISK_FILES]) == ROOM_BELOW_HALF_FLOOR;
    for (enum disk_resource resource = 0; resource < DISK_RESOURCES; resource++) {
        const int64_t likely = gauge->likely.of[resource];
        const int64_t meanwhile = MAX(likely - watcher->likely_before_count.of[resource], 0);

        gauge->likely.of[resource] =
            *doubtful ? MAX(found->of[resource], likely) : found->of[resource] + meanwhile;
    }
    watcher->state.used_bytes = (uint64_t)found->of[DISK_BYTES];
    watcher->likely_after_count = gauge->likely;
    watcher->counted_ms = clock_now_ms();
    watcher->count_took_ms = watcher->counted_ms - began_ms;
    watcher->counted_cpu_ns = gauge->cpu_ns;
    return true;
}

/* The gauge misses hard links, clones, and what is written while as much is deleted. This finds them. */
static void count_while_running(struct disk_watcher *watcher)
{
    struct disk_usage *at_most = &watcher->gauge.at_most;
    struct disk_usage found;
    bool doubtful = false;

    watcher->mode = WHILE_RUNNING;
    watcher->likely_before_count = watcher->gauge.likely;
    if (count(watcher, &found, &doubtful))
        for (enum disk_resource resource = 0; resource < DISK_RESOURCES; resource++)
            at_most->of[resource] = MAX(at_most->of[resource], found.of[resource]);
}

/* A count is doubtful if it could not see every file, such as one whose only descriptor is being passed
 * through a socket. Many programs do that for a moment, so one doubtful count is too little to end a workload
 * for. */
static void count_and_judge(struct disk_watcher *watcher)
{
    struct disk_usage found;
    bool doubtful = false;

    if (!count(watcher, &found, &doubtful))
        return;
    watcher->gauge.at_most = watcher->gauge.likely;
    watcher->doubtful_counts = doubtful && may_be_over(watcher) ? watcher->doubtful_counts + 1 : 0;
    if (watcher->doubtful_counts >= MAX_DOUBTFUL_COUNTS)
        found = watcher->gauge.likely;
    if (watcher->lasting)
        judge_lasting(watcher, found);
    for (enum disk_resource resource = 0; resource < DISK_RESOURCES && !has_verdict(watcher); resource++) {
        const int64_t likely = watcher->gauge.likely.of[resource];

        if (found.of[resource] > ceiling(watcher, resource))
            condemn(watcher, resource);
        if (likely <= watcher->cap.of[resource] && !watcher->state.full)
            watcher->ceiling.of[resource] = watcher->cap.of[resource];
        if (needs_floor_ceiling(watcher, resource))
            watcher->floor_ceiling.of[resource] =
                (watcher->lasting ? found.of[resource] : likely) + disk_room_to_clean_up.of[resource];
    }
}

/* False if the workload is paused, in which case the count can wait until it runs. */
static bool count_while_frozen(struct disk_watcher *watcher)
{
    const struct cgroup *cgroup = watcher->search->cgroup;
    const int64_t deadline_ms = clock_now_ms() + FREEZE_WAIT_MS;
    struct error err;
    const enum borrowing borrowing = freezer_borrow(watcher->freezer_lock, cgroup, &err);

    if (borrowing == FREEZER_FAILED)
        give_up(watcher, &err);
    if (borrowing == FREEZER_FAILED || borrowing == FREEZER_PAUSED)
        return false;

    /* If the freezer is busy, `pause` is freezing the workload, or someone is asking whether it has. */
    watcher->mode = WHILE_FREEZING;
    watcher->likely_before_count = watcher->gauge.likely;
    while (!cgroup_is_frozen(cgroup) && count_goes_on(watcher) && clock_now_ms() < deadline_ms)
        (void)poll(NULL, 0, 1);
    if (!has_verdict(watcher))
        count_and_judge(watcher);
    if (borrowing == FREEZER_BORROWED && !has_verdict(watcher) &&
        !freezer_give_back(watcher->freezer_lock, cgroup, &err))
        give_up(watcher, &err);
    return true;
}

/* Whether a full sandbox may have room again. Freezing it for a count costs it a little CPU time, so to count
 * after any use of a CPU would never end. */
static bool may_have_room(const struct disk_watcher *watcher, bool has_run)
{
    const struct disk_usage *likely = &watcher->gauge.likely;

    return watcher->state.full && (has_run || is_asked(watcher) ||
                                   likely->of[DISK_BYTES] < watcher->likely_after_count.of[DISK_BYTES] ||
                                   likely->of[DISK_FILES] < watcher->likely_after_count.of[DISK_FILES]);
}

/* Returns whether a count is still owed. */
static bool count_if_due(struct disk_watcher *watcher, bool idle)
{
    const int64_t gap_ms = MAX(watcher->count_took_ms * COUNT_GAP_FACTOR, MIN_COUNT_GAP_MS);
    const bool has_run = (int64_t)((watcher->gauge.cpu_ns - watcher->counted_cpu_ns) / 1000000) >= gap_ms;
    const bool rested = clock_now_ms() >= watcher->counted_ms + gap_ms;
    const bool wanted = watcher->wants_count && (rested || watcher->count_took_ms <= QUICK_COUNT_MS);
    const bool has_room = may_have_room(watcher, has_run);

    if (ms_until_urgent(watcher) >= 0 && !may_be_over(watcher) && !has_room && (has_run || wanted))
        count_while_running(watcher);
    if (has_verdict(watcher))
        return false;

    /* A full sandbox that waits for its disk while it deletes looks idle, and must not be frozen all the
     * time. */
    const bool is_free =
        idle && !watcher->state.full && clock_now_ms() >= watcher->counted_ms + MIN_COUNT_GAP_MS;
    const bool owed = has_room || may_be_over(watcher);
    if (ms_until_urgent(watcher) < 0 || (owed && (rested || is_asked(watcher) || is_free)))
        return count_while_frozen(watcher) && may_be_over(watcher);
    return owed;
}

/* The kernel's counter is read, because a process that keeps forking could slip through a list of members. */
static bool is_deserted(const struct disk_watcher *watcher)
{
    return watcher->at_rest && cgroup_read_tasks(watcher->search->cgroup) == OWN_PROCESSES;
}

/* Returns false once the workload is dead. Without an alarm, an idle workload is watched like a busy one,
 * unless it has no process at all. */
static bool wait_for_change(struct disk_watcher *watcher, bool may_sleep)
{
    const bool has_alarm = may_sleep && !watcher->deserted && cpu_alarm_set(&watcher->alarm);
    const bool sleeps = has_alarm || (may_sleep && watcher->deserted);
    struct pollfd events[] = {{.fd = watcher->channel, .events = POLLIN},
                              {.fd = has_alarm ? watcher->alarm.fd : -1, .events = POLLIN}};

    (void)poll(events, COUNT_OF(events), sleeps ? -1 : (int)MAX(ms_until_urgent(watcher), MIN_GAUGE_MS));
    if (has_alarm)
        cpu_alarm_clear(&watcher->alarm);
    return events[0].revents == 0 || take_questions(watcher);
}

/* While the workload is nearly idle, as a gVisor with no work is, the watcher sleeps until the CPU alarm says
 * that it has run. For a busy workload the alarm would ring all the time, and a timer is cheaper. */
void disk_watcher_run(struct disk_watcher *watcher)
{
    int64_t sampled_ms = clock_now_ms();
    uint64_t sampled_cpu_ns = watcher->gauge.cpu_ns;
    bool idle = true;
    bool may_sleep = false;

    watcher->state.used_bytes = (uint64_t)watcher->places->usage.of[DISK_BYTES];
    while (!has_verdict(watcher) && wait_for_change(watcher, may_sleep)) {
        /* This comes first, so that the gauge has all that the last process wrote. */
        watcher->deserted = is_deserted(watcher);
        read_gauge(watcher);

        const bool busy = watcher->gauge.cpu_ns - sampled_cpu_ns >= BUSY_NS;
        if (busy || watcher->gauged_ms >= sampled_ms + SAMPLE_MS) {
            idle = !busy;
            sampled_ms = watcher->gauged_ms;
            sampled_cpu_ns = watcher->gauge.cpu_ns;
        }
        may_sleep = !count_if_due(watcher, idle) && idle;
        answer(watcher);
    }

    /* A workload that passed a cap and ended at once has hit it all the same. */
    if (!has_verdict(watcher))
        read_gauge(watcher);
    watcher->mode = WHILE_STILL;
    watcher->likely_before_count = watcher->gauge.likely;
    if (!has_verdict(watcher) && may_be_over(watcher))
        count_and_judge(watcher);
}
