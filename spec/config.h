/* A bundle's config.json as a typed value. Members carry the OCI runtime specification's names. */
#pragma once

#include "spec/capabilities.h"
#include "spec/mount_options.h"
#include "spec/seccomp_profile.h"
#include "spec/shape.h"

struct user {
    uint32_t uid, gid;
    struct maybe umask;
    LIST(uint32_t) additional_gids;
    const char *name; /* has a meaning on Windows alone */
};

struct process_limit {
    int resource; /* an RLIMIT_ constant */
    uint64_t hard, soft;
};

struct console_size {
    uint32_t height, width;
};

struct process {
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
    struct maybe oom_score_adj;
};

struct root {
    const char *path;
    bool readonly;
};

struct mount {
    const char *destination; /* clean and absolute */
    const char *type;
    const char *source;
    struct mount_options options;

    /* Not in config.json, and for binds alone. */
    size_t fact;        /* its place among the facts about sources */
    string_list masked; /* names at its top that the plan hides */
    bool sockets_shut;  /* the plan forbids connecting to the host's sockets beneath it */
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
    const char *path; /* NULL for a new one */
};

struct id_mapping {
    uint32_t container_id, host_id, size;
};

typedef LIST(struct id_mapping) id_mapping_list;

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

struct cpu_resources {
    struct maybe shares, quota, burst, period, realtime_runtime, realtime_period, idle;
    const char *cpus, *mems;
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

struct resources {
    device_rule_list devices;
    struct memory_resources memory;
    struct cpu_resources cpu;
    struct maybe pids;
    struct block_io_resources block_io;
    LIST(struct hugepage_limit) hugepage_limits;
    pair_list unified;
};

struct config {
    const char *oci_version;
    struct process *process;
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

    oddity_list oddities;
};

extern const struct shape config_shape, hooks_shape;
extern const struct name namespace_names[], rlimit_names[];

/* Reads and validates. `name` is for messages. */
MUST_CHECK bool config_parse(struct arena *arena, const char *name, struct bytes text, struct config *config,
                             struct error *err);

/* NULL if the config has no such namespace, and so keeps the runtime's. */
const struct namespace_entry *config_namespace(const struct config *config, enum namespace_type type);
bool config_makes_namespace(const struct config *config, enum namespace_type type);

/* The last mount at exactly this place, or NULL. */
const struct mount *config_mount_at(const struct config *config, const char *destination);

/* The value of the last variable of this name, or NULL. */
const char *environment_find(string_list env, const char *name);

const char *hook_point_name(enum hook_point point);

/* Which namespace a sysctl belongs to; NS_TYPES if it is the whole machine's. */
enum namespace_type sysctl_namespace(const char *key);

/* The devices that every container gets. Ends with an empty row. */
extern const struct device default_devices[];

/* The rules that let a container use those and its terminals. */
device_rule_list default_device_rules(struct arena *arena);
