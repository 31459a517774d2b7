/* The disk watcher's own side of disk_watch.h. */
#pragma once

#include "libcontainer-c/linux/cpu_alarm.h"
#include "libcontainer-c/storage/disk_gauge.h"
#include "libcontainer-c/warden/disk_watch.h"

#define NO_DISK_CAP (INT64_MAX / 2)

struct disk_watcher {
    const struct disk_places *places;
    const struct unlinked_search *search;
    int channel; /* brings the warden's questions; it is shut down once the workload is dead */
    int freezer_lock;
    struct cpu_alarm alarm;
    struct disk_gauge gauge;

    struct disk_usage cap;

    /* The usage at which the workload is killed. It is the cap, or a little more than was found if a
     * restarted container was past the cap already. */
    struct disk_usage ceiling;

    /* A further ceiling that applies while the host's disk is nearly full; NO_DISK_CAP while the disk has
     * room. */
    struct disk_usage floor_ceiling;

    int64_t gauged_ms, counted_ms, count_took_ms;
    uint64_t counted_cpu_ns;
    struct disk_usage likely_before_count;
    enum count_mode { WHILE_RUNNING, WHILE_FREEZING, WHILE_STILL } mode;

    /* How many counts in a row, while the workload may have been over its cap, missed some files or found the
     * disk below half its floor. */
    int doubtful_counts;

    struct disk_verdict verdict;

    /* The rest is for a lasting sandbox. */
    bool lasting;
    struct disk_state state;
    uint32_t questions;
    bool at_rest;                         /* the warden's last message was DISK_AT_REST */
    bool deserted;                        /* since then, only runcage's own processes were found in it */
    bool wants_count;                     /* the warden has asked how much is used */
    struct disk_usage likely_after_count; /* a gauge below this suggests that something was deleted */
};

/* What the warden sends besides an `enum disk_question`. These get no answer. */
enum disk_notice { DISK_AT_REST = DISK_IS_USED + 1, DISK_AT_WORK };

/* Every message from the watcher but its first. */
struct disk_news {
    struct disk_state state;
    struct disk_verdict verdict;
    bool is_last;
};

static inline enum limit disk_limit(enum disk_resource resource)
{
    return resource == DISK_BYTES ? LIMIT_SCRATCH : LIMIT_SCRATCH_FILES;
}

/* What a workload that may not grow still gets: enough for a shell to start and delete something. */
extern const struct disk_usage disk_room_to_clean_up;

/* Returns half of the slack, which is the most by which a workload may overshoot its cap before it is
 * killed. */
int64_t disk_half_slack(const struct disk_watcher *watcher, enum disk_resource resource);

/* Sends the warden the state and the verdict. */
void disk_watcher_tell(const struct disk_watcher *watcher, bool is_last);

/* Watches until there is a verdict, or until the workload is dead. After a verdict, the cgroup may be left
 * frozen. */
void disk_watcher_run(struct disk_watcher *watcher);
