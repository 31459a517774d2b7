/* What the two processes that build a native sandbox share, and the steps that they take.
 *
 * The entry process starts with the host's privilege: it prepares what needs that, enters the
 * namespaces, forks init as the warden's child, and exits. Init finishes the job from inside. An exec
 * takes the same two steps.
 * Neither returns, and init closes every descriptor before it looks at the workload's paths, so the
 * descriptors here have no other owner. */
#pragma once

#include "base/digest.h"
#include "libcontainer-c/isolation/launch.h"
#include "libcontainer-c/linux/rootfs.h"
#include "libcontainer-c/linux/seccomp.h"

#include <sys/stat.h>

typedef int script_opener(int root, const char *path, struct error *err);

/* What a mask is to cover, opened while the directories above it can still be entered. */
struct shut_target {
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
    bool privileged;     /* we are root, if only of a user namespace that an engine made */
    bool rootless;       /* we are not the host's root */
    bool awaits_network; /* the warden makes the new network namespace, and init has yet to join it */
    struct filter own_filters[OWN_FILTERS];
    struct filter bundle_filter;

    /* Opened by the entry process. */
    struct cgroup_fds cgroup_fds;
    int *trees;           /* by mount: a bind's clone, and later every mount's own root */
    int *id_mappings;     /* by mount: the user namespace that maps its IDs, if it is ID-mapped */
    fd_list cgroup_trees; /* by cgroup directory */
    fd_list device_trees; /* by device, where nodes cannot be made */
    fd_list place_trees;  /* by scratch place; -1 for one that is bound from the overlay */
    fd_list shut_parts;   /* the binds that are to be read-only, if the root is split */
    bool splits_root;
    LIST(struct shut_target) shut_targets;
    int user_namespace;
    int cgroup_namespace; /* for an exec: the one that it has yet to join, or -1 */
    int jobs;             /* for an exec that has a deputy: leads to the guest */
    int scratch;
    int root;

    /* Init's, between mount_order_begin and mount_order_end. */
    bool renews_trees;
    int parking;

    /* The workload's. */
    struct state state;
    int terminal; /* the workload's end */
    struct socket_rules sockets;
    struct share share;
    string_list env;
    const char *program; /* NULL for the idle process */
    script_opener *open_script;
    bool has_default_actions; /* for every signal, so that there are none to reset */
};

_Noreturn void entry_main(struct setup *setup);
_Noreturn void init_main(struct setup *setup);

/* init.c. The first is into the cgroup and the last of the namespaces. */
MUST_CHECK bool init_take_place(struct setup *setup, struct error *err);
MUST_CHECK bool init_join_network_if_due(struct setup *setup, struct error *err);
MUST_CHECK bool init_make_working_directory(const struct setup *setup, struct error *err);
MUST_CHECK bool init_run_create_hooks(const struct setup *setup, struct error *err);

/* exec.c */
MUST_CHECK bool exec_take_place(struct setup *setup, struct error *err);
MUST_CHECK bool exec_enter(struct setup *setup, struct error *err);
_Noreturn void exec_main(struct setup *setup);

/* workload.c: whether the process waits for MESSAGE_CONFINE. */
bool pauses_when_mounted(const struct sandbox_plan *plan);

/* workload.c: adds the user's home by the root's /etc/passwd, unless `env` has one. */
void workload_supply_home(const struct setup *setup, string_list *env);

/* workload.c, in the order that they are taken. workload_confine returns when it is time to start. */
MUST_CHECK bool workload_await_turn(struct setup *setup, struct error *err);
MUST_CHECK bool workload_make_terminal(struct setup *setup, struct error *err);
MUST_CHECK bool workload_await_confinement(const struct setup *setup, struct error *err);
MUST_CHECK bool workload_confine(struct setup *setup, struct error *err);
MUST_CHECK bool workload_run_start_hooks(struct setup *setup, struct error *err);
_Noreturn void workload_become(struct setup *setup);

/* The last part of workload_become, for the reaper's child. */
_Noreturn void workload_execute(struct setup *setup);

/* reaper.c */
_Noreturn void reaper_main(struct setup *setup);

/* settings.c. Outside is the entry process, before it enters the user namespace. */
enum vantage { FROM_OUTSIDE, FROM_INSIDE };

enum vantage vantage_for(const struct setup *setup, enum namespace_type type);
MUST_CHECK bool settings_apply(const struct setup *setup, enum vantage vantage, struct error *err);

/* supplies.c. The first gives a filled tree, or -1; the second comes before mounts_finish. */
int supplies_create(const struct setup *setup, const struct mount *mount, struct error *err);
MUST_CHECK bool supplies_send_writable_mounts(const struct setup *setup, struct error *err);

/* sources.c */
MUST_CHECK bool sources_reopen(const struct setup *setup, struct error *err);
MUST_CHECK bool sources_clone(struct setup *setup, struct error *err);

/* A plain container's bind may take its source from a mount before it, so init clones those that lie within
 * the rootfs. Gives a tree, or -1. */
int source_clone_from_inside(const struct setup *setup, const struct mount *mount, struct error *err);

/* layered_root.c. The working directory must be the rootfs, in a private mount namespace. */
MUST_CHECK bool layered_root_build(struct setup *setup, struct error *err);

/* A mount point that cannot be made may lie in another mount. If it does not, mounting will say so. */
void supply_mount_point(const struct setup *setup, const char *path, enum node_kind kind);
enum node_kind mount_point_kind(const struct setup *setup, const struct mount *mount);

#define NO_PRIVILEGED_FILES ((struct mount_attributes){.set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV})

/* engine_layer.c, in the order that they are taken. The first is the entry process's, in the rootfs. The
 * third follows the pivot to a root that is split. An exec takes the last too. */
MUST_CHECK bool engine_layer_clone(struct setup *setup, struct error *err);
MUST_CHECK bool engine_layer_split(struct setup *setup, struct error *err);
MUST_CHECK bool engine_layer_shut_parts(const struct setup *setup, struct error *err);
MUST_CHECK bool engine_layer_shut_writes(const struct setup *setup, struct error *err);

/* scratch_places.c. A nested place lies in another, and shares its mount. */
MUST_CHECK bool scratch_place_prepare(const struct setup *setup, const char *place, struct error *err);
bool scratch_place_is_nested(const struct sandbox_plan *plan, const char *place);
MUST_CHECK bool scratch_places_open(struct setup *setup, struct error *err);

/* Translates the container's IDs for the entry process, which as root works outside the user namespace. */
MUST_CHECK bool ids_on_host(const struct setup *setup, uint32_t *uid, uint32_t *gid, struct error *err);

/* Shows a tree's files as the unique range's own. Where the file system cannot, they belong to nobody, and
 * the workload gets what they grant to others. */
MUST_CHECK bool shift_owners(const struct setup *setup, int tree, struct error *err);

/* An overlay's top directory takes its owner and mode from the highest layer, so each is made like `top`. The
 * last two give a descriptor or -1, and make their layers in `directory`. */
MUST_CHECK bool read_top_owner(const struct setup *setup, int tree, struct stat *top, struct error *err);
int make_layer(int directory, const char *name, const struct stat *top);
int create_writable_overlay(const struct setup *setup, const char *lower, int directory,
                            const struct stat *top, struct error *err);

/* host_trees.c: replaces the clone of each mount that is `overlaid`. */
MUST_CHECK bool host_trees_overlay(const struct setup *setup, struct error *err);

/* root.c */
MUST_CHECK bool root_go_to_rootfs(const struct setup *setup, struct error *err);
MUST_CHECK bool root_make_mount_namespace(const struct setup *setup, struct error *err);
MUST_CHECK bool root_attach(struct setup *setup, struct error *err);
MUST_CHECK bool root_switch(const struct setup *setup, struct error *err);

/* mounts.c */
MUST_CHECK bool mounts_create_from_outside(const struct setup *setup, struct error *err);
MUST_CHECK bool mounts_attach(struct setup *setup, struct error *err);
MUST_CHECK bool mounts_finish(const struct setup *setup, struct error *err);
MUST_CHECK bool report_tmpfs(const struct setup *setup, int tmpfs, struct error *err);

/* The data option that gives a new file system the container's SELinux label, added to `data`. */
string_list with_mount_label(const struct setup *setup, string_list data);

/* mount_order.c. Between the first and the last, the second replaces a tree that the entry process made. */
MUST_CHECK bool mount_order_begin(struct setup *setup, struct error *err);
MUST_CHECK bool mount_order_renew(const struct setup *setup, int *tree, struct error *err);
MUST_CHECK bool mount_order_end(struct setup *setup, struct error *err);

/* mount_points.c */
int make_mount_point(const struct setup *setup, const char *path, enum node_kind kind, struct error *err);
int open_mount_point(const struct setup *setup, const struct mount *mount, int tree, struct error *err);
MUST_CHECK bool check_mount_point(int root, int point, struct error *err);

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

/* masks.c. `blank` is what a file is covered with; -1 for the container's /dev/null. */
MUST_CHECK bool masks_apply(const struct setup *setup, int blank, struct error *err);

/* stand_ins.c */
MUST_CHECK bool stand_ins_pin_directories(const struct setup *setup, const struct mount *bind, int tree,
                                          int point, struct error *err);
MUST_CHECK bool stand_ins_cover_binds(const struct setup *setup, struct error *err);

/* For the entry process, once the sources are cloned. */
void stand_ins_open_shut_targets(struct setup *setup);

/* sockets.c */
MUST_CHECK bool host_sockets_plan(struct setup *setup, struct error *err);
MUST_CHECK bool host_sockets_shut(const struct setup *setup, struct error *err);

/* program.c. These run as the workload's user, in its working directory. */
const char *program_find(struct arena *arena, const char *name, string_list env, struct error *err);
struct digest program_hash_code(const char *program, string_list args, const char *cwd,
                                script_opener *open_script);

/* idle.c */
_Noreturn void idle_main(void);
