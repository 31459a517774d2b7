/* The watched form of limits.scratch and limits.scratchFiles, for a layer and volumes on a disk.
 * The watcher is a process of its own, so that a long count holds up neither the warden's clock nor its
 * relay. It kills the cgroup when a cap is passed, or when the workload grows on a disk that is nearly full.
 */
#pragma once

#include "libcontainer-c/backend/backend.h"
#include "spec/facts.h"

struct disk_verdict {
    enum limit limit; /* LIMITS if no cap was passed */
    char reason[256]; /* why the watcher killed the workload; empty if naming the cap is enough */
};

struct disk_watch {
    int channel; /* after the start, readable once there is a verdict; -1 for no watcher */
    int pidfd;
    struct disk_verdict verdict; /* set by disk_watch_end */
};

#define NO_DISK_WATCH ((struct disk_watch){.channel = -1, .pidfd = -1, .verdict.limit = LIMITS})

/* Counts the plan's layer and volumes, and starts the watcher. It fails if they are too far past a cap
 * already. `state_directory` gets the freezer's lock. */
MUST_CHECK bool disk_watch_begin(struct disk_watch *watch, const struct sandbox_plan *plan,
                                 const struct layer_facts *layer, const struct handles *handles,
                                 const struct cgroup *cgroup, int state_directory, struct error *err);

/* The workload must not start before this has returned. */
MUST_CHECK bool disk_watch_await(const struct disk_watch *watch, struct error *err);

/* Fetches the verdict, once the channel is readable or the workload is dead. A second call does nothing. */
void disk_watch_end(struct disk_watch *watch);
