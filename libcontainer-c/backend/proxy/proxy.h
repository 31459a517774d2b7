/* What the back ends with a kernel of their own share. The native one builds the namespaces, the cgroup and
 * the whole file tree, so the host's kernel holds every cap and every read-only mount. The process that would
 * then become the workload stays on as its proxy: it starts a machine on that tree, has the agent in there
 * start the workload, passes signals in, and exits as the workload did. Engines and the warden see the proxy
 * init as the container's init, and the machine cannot outlive it. Each exec has a proxy of its own. */
#pragma once

#include "libcontainer-c/backend/backend.h"
#include "libcontainer-c/backend/native/native.h"
#include "libcontainer-c/protocol/guest.h"
#include "libcontainer-c/protocol/process_spec.h"

#include <sys/stat.h>

/* A tmpfs in the proxy init's mount namespace, over a directory that every host has and no machine needs. */
#define STAGE "/dev/shm"

/* Where a proxy init keeps the agent's control link. An exec and `ps` copy it from there. */
enum { PROXY_CONTROL_FD = 0 };

/* Queued with a number, these are requests to a proxy init and not signals to pass on. A container outlives
 * an upgrade of runcage, so they keep their values. */
#define SIGNAL_REQUEST SIGRTMAX
#define PIDS_REQUEST (SIGRTMAX - 1)
#define MEMORY_REQUEST (SIGRTMAX - 2)
#define FREE_MEMORY_REQUEST (SIGRTMAX - 3)
enum { TO_ALL_PROCESSES = 0x100, MEMORY_REQUEST_UNIT = 4096 };

enum { MAX_MACHINE_PROCESSES = 3 };

/* The host's processes that run a guest's kernel. If one of them ends, the sandbox is gone. */
struct machine {
    int pidfds[MAX_MACHINE_PROCESSES];  /* one for each process; unused entries are -1 */
    int log;                            /* holds what runsc or QEMU writes to stdout and stderr */
    int control;                        /* the agent's control link */
    int64_t boot_ms;                    /* how long the boot may take; NEVER for no limit */
    const char *if_late;                /* the error message for a boot that takes longer */
    const struct sandbox_spec *sandbox; /* NULL if the agent builds no sandbox of its own */

    /* Fills in `err` with why the machine died. `started` says whether the workload has started; until then,
     * the log cannot hold anything that the workload wrote. */
    void (*explain_death)(const struct machine *machine, bool started, struct error *err);
};

/* trusted.c. The first of `places`, which ends with NULL, that exists; or NULL. */
const char *first_existing(const char *const *places);
MUST_CHECK bool check_only_root_can_change(const char *path, struct stat *file, struct error *err);

/* Does the part of check_only_root_can_change that also applies to a directory. */
MUST_CHECK bool check_owner_and_mode(const char *path, const struct stat *file, struct error *err);

/* Returns the program's hash in hexadecimal, or NULL. The hash is cached until the file changes. */
const char *program_sha256(struct arena *arena, const char *path, const struct stat *file, const char *cache,
                           struct error *err);

/* Runs the program with `--version`, and returns what follows `prefix` on the first line, or NULL. */
const char *program_version(struct arena *arena, const char *path, const struct stat *file,
                            const char *prefix, const char *cache, struct error *err);

/* tree.c: the plan's files, as a guest is to find them. This takes init as far as the end of its hooks. */
MUST_CHECK bool tree_build(struct setup *setup, int *stage, struct error *err);

/* Pivots into the container's root. Call it only once the machine's processes have their own copies of what
 * they need from the host. */
MUST_CHECK bool tree_enter(const struct setup *setup, int stage, struct error *err);

/* Returns the new mount's root, or -1. `option` may be NULL. */
int tree_mount_at(int root, const char *path, const char *type, const char *option, struct error *err);

/* Binds `source`, and all beneath it, at `path`. */
MUST_CHECK bool tree_show(int root, const char *path, int source, struct error *err);

/* proxy.c: has the agent start the plan's process, and exits as that process does. `machine` is NULL for an
 * exec. */
_Noreturn void proxy_run(struct setup *setup, int control, const struct machine *machine);

/* requests.c: the entries of a back end that are the same wherever there is a proxy init. */
_Noreturn void proxy_exec_main(struct setup *setup);
MUST_CHECK bool proxy_signal(int init, const struct cgroup *cgroup, int signal, bool all, struct error *err);
MUST_CHECK bool proxy_list(struct arena *arena, pid_t init, struct bytes *table, struct error *err);
