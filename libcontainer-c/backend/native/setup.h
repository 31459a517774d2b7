/* What the two processes that build a native sandbox share, and the steps that they take.
 *
 * The entry process starts with the host's privilege: it prepares what needs that, enters the
 * namespaces, forks init as the warden's child, and exits. Init finishes the job from inside.
 * Neither returns, and init closes every descriptor before it looks at the workload's paths, so the
 * descriptors here have no other owner. */
#pragma once

#include "libcontainer-c/backend/backend.h"
#include "libcontainer-c/linux/seccomp.h"

struct setup {
    struct arena *arena;
    const struct launch *launch;
    const struct plan *plan;
    const struct config *config;
    int channel;
    struct filter own_filters[OWN_FILTERS];
    struct filter bundle_filter;

    /* Opened by the entry process. */
    struct cgroup_door door;
    int *trees;           /* by mount: a bind's clone, and later every mount's own root */
    fd_list cgroup_trees; /* by cgroup folder */
    fd_list device_trees; /* by device, where nodes cannot be made */
    int scratch;
    int root;

    /* Init's. */
    struct state state;
    int terminal; /* the workload's end */
    bool shuts_sockets;
    fd_list open_sockets;
};

_Noreturn void entry_main(struct setup *setup);
_Noreturn void init_main(struct setup *setup);

/* layered_root.c. The working folder must be the rootfs, in a private mount namespace. */
MUST_CHECK bool layered_root_build(struct setup *setup, struct error *err);
MUST_CHECK bool layered_root_open_scratch_places(const struct setup *setup, struct error *err);

/* root.c */
MUST_CHECK bool root_go_to_rootfs(const struct setup *setup, struct error *err);
MUST_CHECK bool root_make_mount_namespace(const struct setup *setup, struct error *err);
MUST_CHECK bool root_attach(struct setup *setup, struct error *err);
MUST_CHECK bool root_switch(const struct setup *setup, struct error *err);

/* mounts.c */
MUST_CHECK bool mounts_clone_sources(struct setup *setup, struct error *err);
MUST_CHECK bool mounts_attach(const struct setup *setup, struct error *err);
MUST_CHECK bool mounts_finish(const struct setup *setup, struct error *err);
MUST_CHECK bool check_mount_point(int root, int point, struct error *err);
MUST_CHECK bool report_tmpfs(const struct setup *setup, int tmpfs, struct error *err);

/* cgroup_view.c */
MUST_CHECK bool cgroup_view_clone(struct setup *setup, struct error *err);
MUST_CHECK bool cgroup_view_fill(const struct setup *setup, int tmpfs, struct error *err);

/* copy_up.c */
MUST_CHECK bool copy_up(int from, int to, struct error *err);

/* devices.c */
MUST_CHECK bool devices_clone_hosts(struct setup *setup, struct error *err);
MUST_CHECK bool devices_create(const struct setup *setup, struct error *err);
MUST_CHECK bool devices_create_console(struct setup *setup, struct error *err);

/* masks.c */
MUST_CHECK bool masks_apply(const struct setup *setup, struct error *err);

/* sockets.c */
MUST_CHECK bool host_sockets_plan(struct setup *setup, struct error *err);
MUST_CHECK bool host_sockets_shut(const struct setup *setup, struct error *err);

/* program.c. These run as the workload's user, in its working folder. */
const char *program_find(struct arena *arena, const char *name, string_list env, struct error *err);
struct digest program_hash_code(const char *program, string_list args, const char *cwd);

/* idle.c */
_Noreturn void idle_main(void);
