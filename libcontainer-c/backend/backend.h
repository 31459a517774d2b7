/* A back end turns a plan into a sandbox. It sees the plan and open descriptors, never the bundle.
 * The calls come in the order below, from the process that will be the sandbox's warden. */
#pragma once

#include "base/digest.h"
#include "libcontainer-c/isolation/launch.h"

/* The warden's child: a sandbox's init, or an exec. */
struct backend_child {
    pid_t pid; /* 0 until there is one */
    int pidfd;
    pid_t entry; /* the process that forked init, until the mounts begin */
    int channel;
    int network;     /* a new network namespace that is to be sealed, for the caller to close; -1 for none */
    int exit_report; /* where an init that stands in for the workload says how that ended; -1 for none */
    int terminal;    /* the master; -1 for none */
    fd_list tmpfs;   /* scratch and its like, to watch for filling up */
    fd_list writable_mounts; /* for each mount that is supplied empty, in order: a way in that can write */
    struct socket_rules sockets;
    struct digest code;
};

#define NO_CHILD \
    ((struct backend_child){.pidfd = -1, .channel = -1, .network = -1, .exit_report = -1, .terminal = -1})

struct setup;

/* All that differs between back ends. */
struct backend_kind {
    /* Whether it can be had, before anything is made. NULL if it always can. */
    bool (*prepare)(struct arena *arena, struct sandbox_plan *plan, const char *cache,
                    struct handles *handles, const char **version, struct error *err);

    /* What a process that was born in the container's namespaces does. Neither returns. */
    void (*init_main)(struct setup *setup);
    void (*exec_main)(struct setup *setup);

    /* `init` is a pidfd; for limits, -1 until there is one. A SIGKILL for all goes to the cgroup instead. */
    bool (*signal)(int init, const struct cgroup *cgroup, int signal, bool all, struct error *err);
    bool (*limit)(int init, const struct cgroup *cgroup, const struct sandbox_plan *plan, struct error *err);

    /* Has a guest that holds no memory limit itself kill its largest process; else NULL. */
    void (*free_memory)(int init);

    /* A table of the workload's processes, where the host's kernel does not see them; else NULL. */
    bool (*list)(struct arena *arena, pid_t init, struct bytes *table, struct error *err);
};

extern const struct backend_kind native_backend, gvisor_backend, microvm_backend;

const struct backend_kind *backend_named(enum backend name);

/* Makes the namespaces and an init, or with an exec target a further process, that has done nothing yet. */
MUST_CHECK bool backend_spawn(const struct launch *launch, struct backend_child *child, struct error *err);

/* For a caller that has work to do while init mounts. */
MUST_CHECK bool backend_begin_mounts(struct backend_child *child, struct error *err);

/* Returns when the mounts are in place, which is when the runtime's hooks are due. */
MUST_CHECK bool backend_mount(struct arena *arena, struct backend_child *child, struct error *err);

/* Returns when init is confined, has found its program, and waits to start it. */
MUST_CHECK bool backend_confine(struct arena *arena, const struct launch *launch, struct backend_child *child,
                                struct error *err);

/* A plan without arguments leaves init confined but vacant. This gives it the command, environment and
 * rlimits that the plan has by now, and returns when it has found its program. */
MUST_CHECK bool backend_command(const struct launch *launch, struct backend_child *child, struct error *err);

/* What the workload wrote to a scratch place, once it is dead: a directory's descriptor, or -1. */
int backend_open_scratch(const struct backend_child *child, const struct sandbox_plan *plan,
                         const char *place);

/* Does not wait. Once `channel` is readable, backend_start_result says how it went. */
MUST_CHECK bool backend_start(struct backend_child *child, struct error *err);

enum start_result {
    START_DONE,
    START_FAILED,      /* before the program was tried */
    START_EXEC_FAILED, /* the workload's stderr says why, and its status is 255 */
};

enum start_result backend_start_result(struct backend_child *child, struct error *err);

/* What an init that stands in for the workload knows, and its own status and the host's cgroup do not show.
 */
struct exit_report {
    int signal;            /* that ended the workload; or 0 */
    unsigned caps_hit;     /* a bit for each enum limit */
    uint64_t memory_limit; /* the one that was hit */
    bool jobs_killed;      /* background jobs that may have had work left */
};

/* Once init has ended. Fails if the sandbox broke down. */
MUST_CHECK bool backend_exit_report(struct backend_child *child, struct exit_report *report,
                                    struct error *err);
