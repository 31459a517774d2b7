/* The state of the two processes that build a sandbox, and the steps with which they isolate it.
 *
 * The entry process starts with the host's privilege: it prepares what needs that privilege, enters the
 * namespaces, forks init as the warden's child, and exits. Init finishes the job from inside. An exec uses
 * the same two processes.
 *
 * Neither process returns, and init closes every descriptor before it looks at the workload's paths, so
 * nothing has to close the descriptors in `struct setup`. */
#pragma once

#include "base/digest.h"
#include "libcontainer-c/isolation/launch.h"
#include "libcontainer-c/linux/rootfs.h"
#include "libcontainer-c/linux/seccomp.h"

#include <sys/stat.h>

typedef int script_opener(int root, const char *path, struct error *err);

/* A file that is to be masked and that lies in a private directory. The entry process opens it, because init
 * will not be allowed to enter that directory. */
struct private_target {
    const struct mask *mask;
    int fd;
};

struct setup {
    struct arena *arena;
    const struct launch *launch;
    const struct sandbox_plan *plan;
    const struct config *config;
    struct process_config *process; /* a copy of the plan's, which a pooled sandbox's init fills in later */
    int channel;
    bool privileged; /* we are root, if only of a user namespace that an engine made */
    bool rootless;   /* we are not the host's root */
    struct filter own_filters[OWN_FILTERS];
    struct filter bundle_filter;

    /* Opened by the entry process. */
    struct cgroup_fds cgroup_fds;
    int *trees;              /* for each mount: a bind's clone, and later every mount's own root */
    int *id_mappings;        /* for each ID-mapped mount: the user namespace that maps its IDs */
    fd_list cgroup_trees;    /* one for each cgroup directory */
    fd_list device_trees;    /* one for each device; -1 where a node is made instead */
    fd_list place_trees;     /* one for each scratch place; -1 if it is bound from the overlay */
    fd_list read_only_parts; /* the binds that become read-only, if the root is split */
    bool splits_root;
    LIST(struct private_target) private_targets;
    int user_namespace;
    int cgroup_namespace; /* for an exec: the cgroup namespace that it has yet to join, or -1 */
    int pid_namespace;    /* for the spawner: the pid namespace that only its children enter, or -1 */
    int agent;            /* for an exec that has a proxy: the agent's control link */
    int scratch;
    int root;

    /* Init uses `renews_trees` and `parking` between mount_order_begin and mount_order_end. */
    bool renews_trees;
    int parking;

    /* These describe the workload's process. */
    struct state state;
    int terminal; /* the slave end of the workload's terminal */
    struct socket_rules sockets;
    struct share share;
    string_list env;
    const char *program; /* NULL for the idle process */
    script_opener *open_script;
    bool is_requested;        /* the process is a command or an operation, which the agent was asked to run */
    bool is_operation;        /* its arguments name no program */
    bool has_default_actions; /* no signal has a handler or is ignored, so none needs resetting */
};

/* setup.c */

/* The state with which an entry process begins. It has no channel yet. */
struct setup setup_for(struct arena *arena, const struct launch *launch);

/* The side of the container's user namespace from which a step is taken. The entry process is outside until
 * it enters that namespace, and init is always inside. */
enum side { FROM_OUTSIDE, FROM_INSIDE };

/* The side that has the privilege to configure the container's namespace of this type. */
enum side side_for(const struct setup *setup, enum namespace_type type);

/* Translates the container's IDs for the entry process, which as root works outside the user namespace. */
MUST_CHECK bool ids_on_host(const struct setup *setup, uint32_t *uid, uint32_t *gid, struct error *err);

/* Returns `data` plus the mount option that gives a new file system the container's SELinux label. */
string_list with_mount_label(const struct setup *setup, string_list data);

/* Sends a tmpfs to the warden, which watches whether the workload fills it. */
MUST_CHECK bool report_tmpfs(const struct setup *setup, int tmpfs, struct error *err);

/* workload.c */

/* Whether the process waits for MESSAGE_CONFINE once its mounts are in place. */
bool pauses_when_mounted(const struct sandbox_plan *plan);

/* Adds HOME from the container's /etc/passwd, unless `env` already sets it. */
void workload_supply_home(const struct setup *setup, string_list *env);

/* These steps are taken in this order. workload_confine returns when the warden says to start. */
MUST_CHECK bool workload_await_turn(struct setup *setup, struct error *err);
MUST_CHECK bool workload_make_terminal(struct setup *setup, struct error *err);
MUST_CHECK bool workload_await_confinement(const struct setup *setup, struct error *err);
MUST_CHECK bool workload_confine(struct setup *setup, struct error *err);
MUST_CHECK bool workload_run_start_hooks(struct setup *setup, struct error *err);
_Noreturn void workload_execute(struct setup *setup);

/* For a process that does its work without workload_execute, which would load that filter. */
MUST_CHECK bool workload_load_last_filter(const struct setup *setup, struct error *err);

/* settings.c: applies the settings that can be applied from this side. */
MUST_CHECK bool settings_apply(const struct setup *setup, enum side side, struct error *err);

/* supplies.c. supplies_create returns a tmpfs that holds the mount's supplied files, or -1.
 * supplies_send_writable_mounts must run before mounts_finish makes those mounts read-only. */
int supplies_create(const struct setup *setup, const struct mount *mount, struct error *err);
MUST_CHECK bool supplies_send_writable_mounts(const struct setup *setup, struct error *err);

/* sources.c */
MUST_CHECK bool sources_reopen(const struct setup *setup, struct error *err);
MUST_CHECK bool sources_clone(struct setup *setup, struct error *err);

/* Without enforcement, a bind's source may lie in an earlier mount of the container's, so init clones the
 * sources that lie within the rootfs. Returns the clone, or -1. */
int source_clone_from_inside(const struct setup *setup, const struct mount *mount, struct error *err);

/* split_root.c, in the order that the steps are taken. split_root_finish follows the pivot, and only if the
 * root was split. An exec calls split_root_restrict_writes too. */
MUST_CHECK bool split_root_bind_parts(struct setup *setup, struct error *err);
MUST_CHECK bool split_root_finish(const struct setup *setup, struct error *err);
MUST_CHECK bool split_root_restrict_writes(const struct setup *setup, struct error *err);

/* scratch_places.c. A nested place lies in another scratch place, and shares that one's mount. */
MUST_CHECK bool scratch_place_prepare(const struct setup *setup, const char *place, struct error *err);
bool scratch_place_is_nested(const struct sandbox_plan *plan, const char *place);
MUST_CHECK bool scratch_places_open(struct setup *setup, struct error *err);

/* root.c */
MUST_CHECK bool root_go_to_rootfs(const struct setup *setup, struct error *err);
MUST_CHECK bool root_make_mount_namespace(const struct setup *setup, struct error *err);
MUST_CHECK bool root_attach(struct setup *setup, struct error *err);
MUST_CHECK bool root_switch(const struct setup *setup, struct error *err);

/* mounts.c */
MUST_CHECK bool mounts_create_from_outside(const struct setup *setup, struct error *err);
MUST_CHECK bool mounts_attach(struct setup *setup, struct error *err);
MUST_CHECK bool mounts_finish(const struct setup *setup, struct error *err);

/* mount_order.c. Between begin and end, renew replaces a tree that the entry process made with a new
 * clone. */
MUST_CHECK bool mount_order_begin(struct setup *setup, struct error *err);
MUST_CHECK bool mount_order_renew(const struct setup *setup, int *tree, struct error *err);
MUST_CHECK bool mount_order_end(struct setup *setup, struct error *err);

/* mount_points.c */
int make_mount_point(const struct setup *setup, const char *path, enum node_kind kind, struct error *err);
int open_mount_point(const struct setup *setup, const struct mount *mount, int tree, struct error *err);
MUST_CHECK bool check_mount_point(int root, int point, struct error *err);

/* Makes a mount point ahead of time, and ignores failure: the path may lie in a mount that is not attached
 * yet. If it does not, the mount itself will fail with a better message. */
void supply_mount_point(const struct setup *setup, const char *path, enum node_kind kind);
enum node_kind mount_point_kind(const struct setup *setup, const struct mount *mount);

/* cgroup_view.c */
MUST_CHECK bool cgroup_view_clone(struct setup *setup, struct error *err);
bool is_cgroup_mount(const struct mount *mount);
bool shows_v1_cgroups(const struct setup *setup, const struct mount *mount);
MUST_CHECK bool cgroup_view_fill(const struct setup *setup, int tmpfs, struct error *err);

/* copy_up.c */
MUST_CHECK bool copy_up(const struct setup *setup, int from, int to, struct error *err);

/* devices.c */
MUST_CHECK bool devices_clone_hosts(struct setup *setup, struct error *err);
MUST_CHECK bool devices_create(const struct setup *setup, struct error *err);
MUST_CHECK bool devices_link(const struct setup *setup, struct error *err);
MUST_CHECK bool devices_bind_console(const struct setup *setup, struct error *err);

/* masks.c. `blank` is the file that covers a masked file; -1 means the container's /dev/null. */
MUST_CHECK bool masks_apply(const struct setup *setup, int blank, struct error *err);

/* bind_masks.c. The entry process calls bind_masks_open_private_targets, once the sources are cloned. */
void bind_masks_open_private_targets(struct setup *setup);
MUST_CHECK bool bind_masks_pin_directories(const struct setup *setup, const struct mount *bind, int tree,
                                           int point, struct error *err);
MUST_CHECK bool bind_masks_apply(const struct setup *setup, struct error *err);

/* sockets.c */
MUST_CHECK bool host_sockets_plan(struct setup *setup, struct error *err);
MUST_CHECK bool host_sockets_block(const struct setup *setup, struct error *err);

/* program.c. These run as the workload's user, in its working directory. */
const char *program_find(struct arena *arena, const char *name, string_list env, struct error *err);
struct digest program_hash_code(const char *program, string_list args, const char *cwd,
                                script_opener *open_script);
