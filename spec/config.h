/* A bundle's config.json as a typed value. Members carry the OCI runtime specification's names. */
#pragma once

#include "spec/capabilities.h"
#include "spec/mount_options.h"
#include "spec/schema.h"
#include "spec/seccomp_profile.h"

struct user {
    uint32_t uid, gid;
    struct maybe umask;
    LIST(uint32_t) additional_gids;
    const char *name; /* used only on Windows */
};

struct process_limit {
    int resource; /* an RLIMIT_ constant */
    uint64_t hard, soft;
};

struct console_size {
    uint32_t height, width;
};

struct scheduler {
    int policy; /* a SCHED_ constant */
    struct maybe nice, priority;
    LIST(int) flags; /* SCHED_FLAG_ constants */
    uint64_t runtime, deadline, period;
};

enum io_class { IO_CLASS_REALTIME = 1, IO_CLASS_BEST_EFFORT, IO_CLASS_IDLE };

struct io_priority {
    enum io_class class;
    struct maybe priority;
};

/* CPU lists such as "0-3,7". `initial` applies before an exec's process joins the cgroup, and `final`
 * after. */
struct cpu_affinity {
    const char *initial, *final;
};

struct process_config {
    bool terminal;
    struct console_size console_size;
    struct user user;
    string_list args;
    string_list env;
    const char *cwd;
    struct capabilities capabilities;
    LIST(struct process_limit) rlimits;
    bool no_new_privileges;
    const char *apparmor_profile;
    const char *selinux_label;
    struct maybe oom_score_adj;
    const struct scheduler *scheduler;
    const struct io_priority *io_priority;
    struct cpu_affinity exec_cpu_affinity;
};

struct root {
    const char *path;
    bool readonly;
};

struct id_mapping {
    uint32_t container_id, host_id, size;
};

typedef LIST(struct id_mapping) id_mapping_list;

/* A file or directory in a bind or an input that is hidden from the workload, or shown with other content. */
struct mask {
    const char *path;     /* within the bind or the input */
    struct bytes content; /* the replacement content; NULL data means empty */
    bool writable;        /* true for a git log, to which a commit must be able to append */
    string_list links;    /* the symlinks that lead to the file from the name that made it a secret */
};

typedef LIST(struct mask) mask_list;

/* How the files of a writable bind count towards limits.scratch and limits.scratchFiles. */
enum charge {
    CHARGE_NOTHING,
    CHARGE_ALL,    /* the engine made the volume for this container or pod alone */
    CHARGE_GROWTH, /* the volume outlives the container, so only what is added to it counts */
};

struct mount {
    const char *destination; /* clean and absolute */
    const char *type;
    const char *source;
    struct mount_options options;
    id_mapping_list uid_mappings, gid_mappings;

    /* The remaining members are not in config.json. `supplied` lists the files that runcage puts into a
     * tmpfs, and is NULL for other mounts. */
    const struct supplied_files *supplied;

    /* These apply only to bind mounts. */
    size_t fact;      /* the index of the bind's source in `facts->sources` */
    bool only_judged; /* the source is a project's: it is judged, and the bind is then dropped */
    bool masks_apply; /* the bind's source is to be searched for secrets */
    mask_list masks;
    enum charge charge;
    bool sockets_shut;     /* the plan forbids connecting to the host's sockets beneath the bind */
    bool steady;           /* the bind need not reflect changes on the host while the container runs */
    bool overlaid;         /* the bind is shown through an overlay, which keeps any writes in scratch */
    string_list whiteouts; /* paths beneath the bind that the overlay leaves out */
};

typedef LIST(struct mount) mount_list;

struct hook {
    const char *path;
    string_list args;
    string_list env;
    struct maybe timeout;
};

typedef LIST(struct hook) hook_list;

enum hook_point {
    HOOK_PRESTART,
    HOOK_CREATE_RUNTIME,
    HOOK_CREATE_CONTAINER,
    HOOK_START_CONTAINER,
    HOOK_POSTSTART,
    HOOK_POSTSTOP,
    HOOK_POINTS,
};

struct hooks {
    hook_list at[HOOK_POINTS];
};

enum namespace_type { NS_USER, NS_IPC, NS_UTS, NS_NETWORK, NS_PID, NS_CGROUP, NS_TIME, NS_MOUNT, NS_TYPES };

struct namespace_entry {
    enum namespace_type type;
    const char *path; /* the namespace to join; NULL to make a new one */
};

struct device {
    const char *path;
    int type; /* S_IFCHR, S_IFBLK or S_IFIFO */
    uint32_t major, minor;
    struct maybe file_mode;
    uint32_t uid, gid;
};

struct device_rule {
    bool allow;
    int type;                  /* S_IFCHR, S_IFBLK, or 0 for both */
    struct maybe major, minor; /* absent means any */
    const char *access;        /* some of "rwm" */
};

typedef LIST(struct device_rule) device_rule_list;

struct memory_resources {
    struct maybe limit, reservation, swap, kernel, kernel_tcp, swappiness;
    bool disable_oom_killer, use_hierarchy, check_before_update;
};

enum { DEFAULT_CPU_PERIOD = 100000 };

struct cpu_resources {
    struct maybe shares, quota, burst, period, realtime_runtime, realtime_period, idle;
    const char *cpus, *mems;

    /* What happens to a quota above the parent cgroup's, which cgroup v1 rejects: the start fails, or the
     * parent's quota applies. `enforce` sets this. */
    enum { QUOTA_FAILS, QUOTA_YIELDS, QUOTA_YIELDS_WITH_NOTICE } above_parent;
};

struct device_weight {
    uint32_t major, minor;
    struct maybe weight, leaf_weight;
};

struct device_rate {
    uint32_t major, minor;
    uint64_t rate;
};

enum throttle { THROTTLE_READ_BPS, THROTTLE_WRITE_BPS, THROTTLE_READ_IOPS, THROTTLE_WRITE_IOPS, THROTTLES };

struct block_io_resources {
    struct maybe weight, leaf_weight;
    LIST(struct device_weight) device_weights;
    LIST(struct device_rate) throttles[THROTTLES];
};

struct hugepage_limit {
    const char *page_size;
    uint64_t limit;
};

struct interface_priority {
    const char *name;
    uint32_t priority;
};

struct network_resources {
    uint32_t class_id;
    LIST(struct interface_priority) priorities;
};

struct rdma_limit {
    const char *device;
    struct maybe hca_handles, hca_objects;
};

struct resources {
    device_rule_list devices;
    struct memory_resources memory;
    struct cpu_resources cpu;
    struct maybe pids;
    struct block_io_resources block_io;
    LIST(struct hugepage_limit) hugepage_limits;
    struct network_resources network;
    LIST(struct rdma_limit) rdma;
    pair_list unified;
};

struct time_offset {
    const char *clock;
    int64_t secs;
    uint32_t nanosecs;
};

struct net_device {
    const char *host_name;
    const char *name; /* the name inside the container; may be NULL */
};

struct memory_policy {
    int mode; /* an MPOL_ constant */
    const char *nodes;
    LIST(int) flags;
};

struct personality {
    int domain; /* a PER_ constant */
};

struct config {
    const char *oci_version;
    struct process_config *process;
    bool lacks_process; /* `process` is a placeholder: the container can be created, but never started */
    struct root root;
    const char *hostname;
    const char *domainname;
    mount_list mounts;
    struct hooks hooks;
    pair_list annotations;

    /* Under "linux". */
    id_mapping_list uid_mappings, gid_mappings;
    pair_list sysctl;
    struct resources resources;
    const char *cgroups_path;
    LIST(struct namespace_entry) namespaces;
    LIST(struct device) devices;
    const struct seccomp_profile *seccomp;
    struct propagation rootfs_propagation;
    string_list masked_paths, readonly_paths;
    const char *mount_label;
    LIST(struct time_offset) time_offsets;
    LIST(struct net_device) net_devices;
    const struct memory_policy *memory_policy;
    const struct personality *personality;

    unsupported_list unsupported;
};

extern const struct schema config_schema, hooks_schema, process_schema, resources_schema;
extern const struct name namespace_names[], rlimit_names[], memory_policy_modes[], memory_policy_flags[];

/* Parses and validates a config. `name` is for error messages. */
MUST_CHECK bool config_parse(struct arena *arena, const char *name, struct bytes text, struct config *config,
                             struct error *err);

struct bytes config_encode(struct arena *arena, const struct config *config);

/* Parses a part of a config that comes as a document of its own: the process of an `exec`, or the resources
 * of an `update`. */
MUST_CHECK bool config_part_parse(struct arena *arena, const char *name, struct bytes text,
                                  const struct schema *schema, void *part, unsupported_list *unsupported,
                                  struct error *err);

/* Applies an update to the limits in force. Engines send 0 for "unchanged", so 0 leaves a number as it is,
 * except for the pids limit. */
void resources_merge(struct resources *resources, const struct resources *update);

/* Interprets a pids limit of 0 for a container that is not enforced. Since version 1.3 of the specification
 * it is a real limit, and before that it meant "not given". */
void resources_settle_zero_pids(struct resources *resources, const char *oci_version);

/* NULL if the config has no such namespace, and so keeps the runtime's. */
const struct namespace_entry *config_namespace(const struct config *config, enum namespace_type type);
bool config_makes_namespace(const struct config *config, enum namespace_type type);

/* Returns the last mount with exactly this destination, which is the visible one, or NULL. */
const struct mount *config_mount_at(const struct config *config, const char *destination);

/* The value of the last variable of this name, or NULL. */
const char *environment_find(string_list env, const char *name);

/* A copy with no variable of this name. */
string_list environment_without(struct arena *arena, string_list env, const char *name);

/* Where a name occurs more than once, keeps only its last entry, in its position. */
string_list environment_without_repeats(struct arena *arena, string_list env);

const char *hook_point_name(enum hook_point point);

/* Returns the namespace that a sysctl belongs to, or NS_TYPES if the sysctl affects the whole machine. */
enum namespace_type sysctl_namespace(const char *key);

/* The devices that every container gets. Ends with an empty row. */
extern const struct device default_devices[];

/* The cgroup rules that let a container use the default devices and its terminals. */
device_rule_list default_device_rules(struct arena *arena);
