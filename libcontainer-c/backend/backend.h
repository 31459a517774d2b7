/* A back end turns a plan into a sandbox. It sees the plan and open descriptors, never the bundle.
 * The calls come in the order below, from the process that will be the sandbox's warden. */
#pragma once

#include "base/digest.h"
#include "libcontainer-c/isolation/launch.h"

/* The warden's child: a sandbox's init, or an exec. */
struct backend_child {
    pid_t pid; /* 0 until the child has been forked */
    int pidfd;
    pid_t entry; /* the entry process, which forks the child; 0 once it has been reaped */
    int channel;
    int network;     /* a new network namespace that is to be sealed, for the caller to close; -1 for none */
    int exit_report; /* the channel on which a proxy or a reaper says how the workload ended; -1 for none */
    int terminal;    /* the master side of the workload's terminal; -1 for none */
    fd_list tmpfs;   /* the sandbox's tmpfs mounts, which the warden watches for filling up */

    /* A writable clone of each mount that is supplied empty, in the plan's order, through which the warden
     * fills it. */
    fd_list writable_mounts;

    struct socket_rules sockets;
    struct digest code;
};

#define NO_CHILD \
    ((struct backend_child){.pidfd = -1, .channel = -1, .network = -1, .exit_report = -1, .terminal = -1})

struct setup;

/* All that differs between back ends. */
struct backend_kind {
    /* Checks that the back end can run on this host, before anything is made. NULL for a back end that needs
     * no check. */
    bool (*prepare)(struct arena *arena, struct sandbox_plan *plan, const char *cache,
                    struct handles *handles, const char **version, struct error *err);

    /* The main functions of init and of an exec, which start in the container's namespaces. Neither
     * returns. */
    void (*init_main)(struct setup *setup);
    void (*exec_main)(struct setup *setup);

    /* `signal` sends a signal to the sandbox, and `limit` applies the plan's limits. `init` is a pidfd, which
     * for `limit` is -1 until init exists. A SIGKILL for all processes goes to the cgroup instead. */
    bool (*signal)(int init, const struct cgroup *cgroup, int signal, bool all, struct error *err);
    bool (*limit)(int init, const struct cgroup *cgroup, const struct sandbox_plan *plan, struct error *err);

    /* Makes the guest kill its largest process. NULL unless the guest's kernel has no memory limit of its
     * own. */
    void (*free_memory)(int init);

    /* Fetches a table of the workload's processes for `ps`. NULL if the host's kernel sees those processes
     * itself. */
    bool (*list)(struct arena *arena, pid_t init, struct bytes *table, struct error *err);
};

extern const struct backend_kind native_backend, gvisor_backend, microvm_backend;

const struct backend_kind *backend_named(enum backend name);

/* Makes the namespaces and forks init or, if the launch has an exec target, forks a further process in the
 * sandbox. The new process waits until it is told to go on. */
MUST_CHECK bool backend_spawn(const struct launch *launch, struct backend_child *child, struct error *err);

/* Tells init to start mounting, and does not wait, so that the caller can do other work meanwhile. */
MUST_CHECK bool backend_begin_mounts(struct backend_child *child, struct error *err);

/* Returns when the mounts are in place, which is when the runtime's hooks are due. */
MUST_CHECK bool backend_mount(struct arena *arena, struct backend_child *child, struct error *err);

/* Returns when init is confined, has found its program, and waits to start it. */
MUST_CHECK bool backend_confine(struct arena *arena, const struct launch *launch, struct backend_child *child,
                                struct error *err);

/* A plan without arguments leaves init confined but vacant. This call gives init the command, environment and
 * rlimits that the plan has by now, and returns when it has found its program. */
MUST_CHECK bool backend_command(const struct launch *launch, struct backend_child *child, struct error *err);

/* Opens a scratch place once the workload is dead, to read what it wrote. Returns a directory's descriptor,
 * or -1. `own_layer` is a lasting sandbox's layer, and otherwise NULL. */
int backend_open_scratch(const struct backend_child *child, const struct sandbox_plan *plan,
                         const char *own_layer, const char *place);

/* Tells the child to execute its program, and does not wait. Once `channel` is readable, backend_start_result
 * says whether the program started. */
MUST_CHECK bool backend_start(struct backend_child *child, struct error *err);

enum start_result {
    START_DONE,
    START_FAILED,      /* a step failed before the program could be executed */
    START_EXEC_FAILED, /* execve failed: the workload's stderr says why, and its status is 255 */
};

enum start_result backend_start_result(struct backend_child *child, struct error *err);

/* What a proxy or a reaper knows about the workload's end, beyond what its own exit status and the host's
 * cgroup show. */
struct exit_report {
    int signal;            /* the signal that ended the workload, or 0 */
    unsigned caps_hit;     /* a bit for each enum limit that the workload hit */
    uint64_t memory_limit; /* the memory limit in bytes, if the workload hit it */
    bool jobs_killed;      /* background jobs were killed, and may have had work left */
};

/* Reads the exit report. Call it once init has ended. Fails if the sandbox broke down. */
MUST_CHECK bool backend_exit_report(struct backend_child *child, struct exit_report *report,
                                    struct error *err);
