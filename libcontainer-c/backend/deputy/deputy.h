/* What the back ends with a kernel of their own share. The native one builds the namespaces, the cgroup and
 * the whole file tree, so the host's kernel holds every cap and every read-only mount. The process that would
 * then become the workload stays on as its deputy: it starts a machine on that tree, passes signals in, and
 * exits as the workload did. Engines and the warden see the deputy as the container's init, and the machine
 * cannot outlive it. */
#pragma once

#include "libcontainer-c/backend/deputy/guest_protocol.h"
#include "libcontainer-c/backend/native/native.h"

#include <sys/stat.h>

/* A tmpfs in the deputy's mount namespace, over a directory that every host has and no machine needs. */
#define STAGE "/dev/shm"

/* Where a container's deputy keeps the socket that leads to the guest. An exec and `ps` copy it from there.
 */
enum { DEPUTYS_JOBS = 0 };

/* Queued with a number, these are orders to a deputy and not signals to pass on. */
#define SIGNAL_ORDER SIGRTMAX
#define PIDS_ORDER (SIGRTMAX - 1)
#define MEMORY_ORDER (SIGRTMAX - 2)
#define FREE_MEMORY_ORDER (SIGRTMAX - 3)
enum { TO_ALL_PROCESSES = 0x100 };

enum { MAX_MACHINE_PROCESSES = 3 };

/* The host's processes that run a guest's kernel. If one of them ends, the sandbox is gone. */
struct machine {
    int pidfds[MAX_MACHINE_PROCESSES]; /* -1 where there are fewer */
    int log;                           /* their stdout and stderr */
    int jobs;                          /* leads to the guest */
    int64_t boot_ms;                   /* NEVER for no limit */
    const char *if_late;
    const struct guest_plan *saved_plan; /* NULL if the guest builds no container of its own */

    /* Until `started`, nothing of the workload's can have reached the log. */
    void (*explain_death)(const struct machine *machine, bool started, struct error *err);
};

/* trusted.c. The first of `places`, which ends with NULL, that exists; or NULL. */
const char *first_existing(const char *const *places);
MUST_CHECK bool check_only_root_can_change(const char *path, struct stat *file, struct error *err);

/* The part of that check which also suits a directory. */
MUST_CHECK bool check_owner_and_mode(const char *path, const struct stat *file, struct error *err);

/* In hexadecimal, or NULL. It is cached for that very file. */
const char *program_sha256(struct arena *arena, const char *path, const struct stat *file, const char *cache,
                           struct error *err);

/* The first line that `--version` gives, after `prefix`; or NULL. */
const char *program_version(struct arena *arena, const char *path, const struct stat *file,
                            const char *prefix, const char *cache, struct error *err);

/* tree.c: the plan's files, as a guest is to find them. This takes init as far as the end of its hooks. */
MUST_CHECK bool tree_build(struct setup *setup, int *stage, struct error *err);

/* Once the machine's processes have their own copies of what they need. */
MUST_CHECK bool tree_enter(const struct setup *setup, int stage, struct error *err);

/* Returns the new mount's root, or -1. `option` may be NULL. */
int tree_mount_at(int root, const char *path, const char *type, const char *option, struct error *err);

/* Binds `source`, and all beneath it, at `path`. */
MUST_CHECK bool tree_show(int root, const char *path, int source, struct error *err);

/* job.c: sends a job to the guest through `jobs`, and sees it out. `machine` is NULL for an exec. */
_Noreturn void job_run(struct setup *setup, int jobs, const struct machine *machine);

/* errands.c: the entries of a back end that are the same wherever there is a deputy. */
_Noreturn void deputy_exec_main(struct setup *setup);
MUST_CHECK bool deputy_signal(int init, const struct cgroup *cgroup, int signal, bool all, struct error *err);
MUST_CHECK bool deputy_list(struct arena *arena, pid_t init, struct bytes *table, struct error *err);
