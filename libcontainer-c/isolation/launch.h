/* What a new process is launched with: the plan, and the descriptors that admission opened for it. */
#pragma once

#include "libcontainer-c/linux/cgroup.h"
#include "libcontainer-c/linux/seccomp.h"
#include "spec/facts.h"
#include "spec/plan.h"
#include "spec/state.h"

#include <sys/types.h>

typedef LIST(int) fd_list;

/* The descriptors that admission examined. These very descriptors are mounted or joined, so that nobody can
 * swap a path between the check and its use. */
struct handles {
    int rootfs;
    fd_list sources;          /* indexed by a mount's `fact` */
    int namespaces[NS_TYPES]; /* -1 where none is joined */
    fd_list vm_files;         /* opened by a back end's `prepare` */
};

/* Which Unix sockets a container's processes may reach. An exec gets the same rules as init. */
struct socket_rules {
    bool shut; /* whether Landlock blocks the sockets outside `open_mounts` */
    LIST(uint64_t) open_mounts;
};

/* The container that an exec goes into. */
struct exec_target {
    int init; /* a pidfd */
    pid_t pid;
    struct socket_rules sockets;
};

/* How the sandbox's user namespace maps IDs. Empty if it has none. */
struct id_maps {
    id_mapping_list uids, gids;
};

struct launch {
    const struct exec_target *exec_target; /* NULL for a new container */
    const struct plan *plan;
    const struct handles *handles; /* NULL for an exec */
    const struct cgroup *cgroup;
    struct id_maps ids;
    struct supplied_files trust; /* for the mount at TRUST_PLACE, which has the gateway's certificate */
    struct request request;
    struct state state; /* given to the hooks that run inside the container */
    const char *execution;
    const char *own_layer;         /* the directory that takes a lasting sandbox's writes; otherwise NULL */
    const struct project *project; /* NULL unless the sandbox has one (storage/project.h) */
    const char *cache;             /* the directory that holds compiled seccomp filters */

    /* In a guest, these are the filters that the host has compiled from the plan. Elsewhere they are NULL. */
    const struct filter *own_filters, *bundle_filter;

    int stdio[3]; /* -1 to inherit; unused with a terminal */
};
