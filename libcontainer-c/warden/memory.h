/* The watch over the memory cap, which carries out the policy's `outOfMemory`.
 *
 * With `sandbox`, the first kill ends everything. With `process`, the kernel kills one process, and the
 * wardens only take note, so as to give the reason. On gVisor the host's kernel sees no process but runsc's.
 * There the warden acts at a level below the cap, and has the guest kill one. */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

struct warden;

enum { KILL_ALARM, LEVEL_ALARM, MEMORY_ALARMS };

struct memory_watch {
    const struct cgroup *cgroup; /* the container's cgroup, for an exec too; NULL if there is no watch */
    struct pollfd alarms[MEMORY_ALARMS];
    uint64_t kills;     /* the cgroup's count of OOM kills, when last read */
    int64_t killed_ms;  /* when a kill was last noticed; NEVER if none was */
    int64_t alarmed_ms; /* when an alarm last fired */
    int64_t check_ms;   /* when to look next; NEVER while all is quiet */

    /* For an exec: a file with the number of the last kill that any exec has put its end down to; or -1. */
    int claimed;
    uint64_t kills_before; /* the cgroup's count of OOM kills when the exec began */

    /* On gVisor, the memory cap that the warden watches. On other back ends it is 0. */
    uint64_t limit;
    uint64_t held_at_kill; /* on gVisor: the least memory held since the guest was last told to kill */
};

#define NO_MEMORY_WATCH     \
    ((struct memory_watch){ \
        .alarms = {{.fd = -1}, {.fd = -1}}, .claimed = -1, .killed_ms = NEVER, .check_ms = NEVER})

/* Starts to watch a container's memory, once its cgroup is limited. A later call replaces the watch. */
MUST_CHECK bool memory_guard(struct warden *warden, struct error *err);

/* Starts to note OOM kills for an exec under `outOfMemory: process`, before the exec starts. `state` is the
 * container's state directory. */
MUST_CHECK bool memory_observe(struct warden *warden, const struct cgroup *containers, int state,
                               struct error *err);

/* Acts on the alarms that have fired. Returns false if the whole sandbox has to end. */
bool memory_check(struct warden *warden, const struct pollfd events[MEMORY_ALARMS]);

/* Adapts the watch to the memory limit after an `update`. Returns false if the new limit cannot be
 * watched. */
bool memory_follow_limit(struct warden *warden);

/* Notes the last kills. `usage` is that of the warden's own cgroup, which an exec does not have. */
void memory_conclude(struct warden *warden, const struct cgroup_usage *usage);

/* Whether a status of 137 at this moment is to be put down to the memory cap. Ask once. */
bool memory_explains_kill(const struct warden *warden);
