/* The gVisor back end. The native one builds the namespaces, the cgroup and the whole file tree, so the
 * host's kernel holds every cap and every read-only mount. The process that would then become the workload
 * stays on as its deputy: it runs runsc on that tree, passes signals in, and exits as the workload did.
 * Engines and the warden see the deputy as the container's init, and runsc cannot outlive it. */
#pragma once

#include "libcontainer-c/backend/gvisor/guest_protocol.h"
#include "libcontainer-c/backend/native/setup.h"

/* A tmpfs in the deputy's mount namespace, over a folder that every host has and runsc does not need. */
#define STAGE "/dev/shm"

/* Where a container's deputy keeps the socket that leads to the guest. An exec and `ps` copy it from there.
 */
enum { DEPUTYS_JOBS = 0 };

/* Queued with a number, these two are orders to a deputy and not signals to pass on. */
#define SIGNAL_ORDER SIGRTMAX
#define PIDS_ORDER (SIGRTMAX - 1)
enum { TO_ALL_PROCESSES = 0x100 };

struct runsc {
    int pidfd;
    int log;  /* its stdout and stderr */
    int jobs; /* leads to the guest's stdin */
};

/* release.c. Finds runsc, and refuses one that is too old. */
MUST_CHECK bool runsc_examine(struct arena *arena, struct gvisor_settings *settings, const char *cache,
                              const char **version, struct error *err);

/* tree.c: the plan's files, as runsc is to find them. */
MUST_CHECK bool tree_build(struct setup *setup, int *stage, struct error *err);
MUST_CHECK bool tree_finish(struct setup *setup, int stage, mount_list *shown, struct error *err);

/* Once runsc has a mount namespace of its own. */
MUST_CHECK bool tree_enter(const struct setup *setup, int stage, struct error *err);

/* runsc.c. Returns once it has. */
MUST_CHECK bool runsc_start(const struct setup *setup, int stage, mount_list shown, struct runsc *runsc,
                            struct error *err);

/* Why it is gone, in `err`. */
void runsc_explain_death(const struct runsc *runsc, struct error *err);

/* job.c: sends a job to the guest through `jobs`, and sees it out. `runsc` is NULL for an exec. */
_Noreturn void job_run(struct setup *setup, int jobs, const struct runsc *runsc);
