/* The watched form of limits.scratch and limits.scratchFiles, for a layer and volumes on a disk.
 * The watcher is a process of its own, so that a long count holds up neither the warden's clock nor its
 * relay. It kills the cgroup when a cap is passed, or when the workload grows on a disk that is nearly full.
 * A lasting sandbox is not killed for that: the watcher tells the warden that it is full.
 */
#pragma once

#include "libcontainer-c/backend/backend.h"
#include "spec/facts.h"

struct disk_verdict {
    enum limit limit; /* LIMITS if no cap was passed */
    char reason[256]; /* why the watcher killed the workload; empty if naming the cap is enough */
};

/* What the watcher last said about a lasting sandbox. */
struct disk_state {
    uint64_t used_bytes; /* at the last count */
    bool full;           /* nothing may grow until something is deleted */
    bool at_floor;       /* it is full because the host's disk nearly is, although it is within its caps */
    enum limit limit;    /* the cap that it passed last */

    /* How often it has passed a cap, or has grown further while it was full. */
    uint32_t overruns;

    uint32_t answers; /* how many questions the watcher has answered */
};

struct disk_watch {
    int channel; /* after the start, readable once there is a new state or a verdict; -1 for no watcher */
    int pidfd;
    uint32_t questions;
    bool said_at_rest; /* the last thing that the watcher was sent is DISK_AT_REST */
    struct disk_state state;
    int64_t overrun_ms;          /* when the last overrun was heard of */
    bool heard_last;             /* the watcher has sent its last message */
    struct disk_verdict verdict; /* complete after disk_watch_end */
};

#define NO_DISK_WATCH ((struct disk_watch){.channel = -1, .pidfd = -1, .verdict.limit = LIMITS})

/* Counts the plan's layer and volumes, and starts the watcher. It fails if they are too far past a cap
 * already. `state_directory` gets the freezer's lock. */
MUST_CHECK bool disk_watch_begin(struct disk_watch *watch, const struct sandbox_plan *plan,
                                 const struct layer_facts *layer, const struct handles *handles,
                                 const struct cgroup *cgroup, int state_directory, struct error *err);

/* The workload must not start before this has returned. */
MUST_CHECK bool disk_watch_await(const struct disk_watch *watch, struct error *err);

/* Updates `state` from the channel. Returns false if the watcher has a verdict or has died. */
bool disk_watch_hear(struct disk_watch *watch);

enum disk_question {
    DISK_IS_FULL, /* takes a count only if the sandbox may have become full, or may have ceased to be */
    DISK_IS_USED, /* also takes one for `used_bytes`, unless counts are slow and the last is recent */
};

/* Brings `state` up to date. If a count takes long, this returns first, and the answer comes by the channel.
 */
void disk_watch_ask(struct disk_watch *watch, enum disk_question question);

/* Says whether a lasting sandbox on Linux itself is at rest: no command or operation runs or is starting. If
 * none has left a process behind either, nothing can write, and the watcher sleeps even without a CPU alarm.
 * So this must be called with false before anything is started. */
void disk_watch_set_at_rest(struct disk_watch *watch, bool at_rest);

/* Fetches the verdict, once disk_watch_hear has returned false or the workload is dead. A second call does
 * nothing. */
void disk_watch_end(struct disk_watch *watch);
