/* The warden keeps the clock, relays and counts output, notices cap hits, and says how a run ended.
 * It is the parent of the container's init, and lives outside its namespaces and limits. */
#pragma once

#include "base/clock.h"
#include "libcontainer-c/audit/records.h"
#include "libcontainer-c/backend/backend.h"
#include "libcontainer-c/egress/egress.h"
#include "libcontainer-c/warden/artifacts.h"
#include "libcontainer-c/warden/disk_watch.h"
#include "libcontainer-c/warden/ending_rules.h"
#include "libcontainer-c/warden/memory.h"
#include "libcontainer-c/warden/relay.h"
#include "libcontainer-c/warden/scratch_watch.h"

/* The timer that continues a stopped warden at its deadline. See suspend.h. */
struct wake_up {
    bool exists;
    timer_t timer;
    int64_t deadline_ms;
};

enum { CAPS_ALWAYS_WATCHED = 1U << LIMIT_WALL_TIME | 1U << LIMIT_CPU_TIME | 1U << LIMIT_OUTPUT };

struct warden {
    struct arena *arena;
    const struct sandbox_plan *plan;
    const struct cgroup *cgroup;
    struct backend_child *child;
    struct relay relay;
    struct artifact_request artifacts;
    struct egress egress;
    int secrets;         /* a file in memory with the granted secrets, for execs to read; -1 for none */
    int termination_log; /* the file for a Kubernetes container's termination message; -1 for none */
    int signals;
    int state_directory; /* borrowed, for the freezer's lock; -1 for an exec */
    int container;       /* for an exec: a pidfd of the init that it must not outlive */
    int watchdog;        /* a pidfd; -1 for none */
    bool lost_watchdog;  /* the watchdog died, and the warden ended the run for that reason */
    struct memory_watch memory;
    struct disk_watch disk;
    struct wake_up wake_up;

    /* The cgroup's counters before the run, which are not 0 if the caller has used the cgroup before. */
    struct cgroup_usage before;

    int64_t started_ms; /* NEVER before the start */
    int64_t cpu_check_ms;
    struct scratch_watch scratch;
    struct maybe stuck_status; /* the status of an init that cannot finish dying, as waitpid would give it */
    int fatal_signal;          /* the signal that killed the command; 0 if it exited, or has not ended */
    bool interrupted;          /* the caller's terminal has sent SIGINT */
    unsigned caps_hit;         /* a bit for each enum limit that the workload has hit */

    /* A bit for each enum limit that the warden watches because the kernel does not enforce it. */
    unsigned caps_watched;

    enum limit stopped_by; /* the cap for which the warden ended the run; LIMITS for none */

    struct stated_ending stated;    /* see warden_end */
    const struct work_totals *work; /* for the receipt of a lasting sandbox; otherwise NULL */
};

#define NEW_WARDEN(in_arena, of_plan, of_cgroup, of_child) \
    ((struct warden){.arena = (in_arena),                  \
                     .plan = (of_plan),                    \
                     .cgroup = (of_cgroup),                \
                     .child = (of_child),                  \
                     .relay = NO_RELAY,                    \
                     .egress = NO_EGRESS,                  \
                     .secrets = -1,                        \
                     .termination_log = -1,                \
                     .signals = -1,                        \
                     .state_directory = -1,                \
                     .artifacts.directory = -1,            \
                     .container = -1,                      \
                     .scratch.writes = -1,                 \
                     .watchdog = -1,                       \
                     .memory = NO_MEMORY_WATCH,            \
                     .disk = NO_DISK_WATCH,                \
                     .wake_up.deadline_ms = NEVER,         \
                     .started_ms = NEVER,                  \
                     .cpu_check_ms = NEVER,                \
                     .caps_watched = CAPS_ALWAYS_WATCHED,  \
                     .stopped_by = LIMITS})

/* From here on, signals to this process are held, to be passed to the container. */
MUST_CHECK bool warden_open(struct warden *warden, struct error *err);

/* Starts to watch the cgroup's memory and CPU time. The cgroup must be limited, and nothing may run in it
 * yet. */
MUST_CHECK bool warden_guard_cgroup(struct warden *warden, struct error *err);

/* Call this once there is an init, and before init may start its program. A second call does nothing. */
MUST_CHECK bool warden_start_watchdog(struct warden *warden, struct error *err);

void warden_start_clock(struct warden *warden);

/* Keeps watch until `fd` is readable (true) or init has ended (false). `fd` may be -1. */
bool warden_watch(struct warden *warden, int fd);

/* Kills the sandbox, and gives the receipt this ending. It does nothing to a sandbox that is ending already.
 */
void warden_end(struct warden *warden, struct stated_ending ending);
bool warden_is_ending(const struct warden *warden);

/* Once the process has ended: kills what is left and reads the counters. The process is not reaped, so that
 * its status passes to the engine. `failure` and `signals_from_kill` are as in struct ending_facts. */
struct outcome warden_conclude(struct warden *warden, const char *failure, uint64_t signals_from_kill);

/* Delivers the rest of the output, and then a line for each cap that was hit and each loss. Output that is
 * lost during this delivery gets an audit record of its own, and is added to the outcome. */
void warden_finish(struct warden *warden, const struct provenance *provenance, struct outcome *outcome);

/* The line that says which cap ended the run; NULL if none did. */
const char *warden_last_line(const struct warden *warden, const struct outcome *outcome);

/* Reaps the process after warden_conclude, where no engine is going to do that. */
void warden_reap(const struct warden *warden);
