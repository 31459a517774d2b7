/* A profile, which is the operator's rules for one kind of workload, and the table of its policy keys. */
#pragma once

#include "base/number.h"
#include "spec/network.h"
#include "spec/schema.h"

enum limit {
    LIMIT_CPUS,
    LIMIT_MEMORY,
    LIMIT_PIDS,
    LIMIT_OPEN_FILES,
    LIMIT_WALL_TIME,
    LIMIT_CPU_TIME,
    LIMIT_OUTPUT,
    LIMIT_SCRATCH,
    LIMIT_SCRATCH_FILES,
    LIMITS,
};

#define NO_LIMIT UINT64_MAX

enum backend { BACKEND_NATIVE, BACKEND_GVISOR, BACKEND_MICROVM };
enum root_mode { ROOT_READ_ONLY, ROOT_OVERLAY };
enum writable_volumes { VOLUMES_OWN, VOLUMES_ALL, VOLUMES_NONE };
enum identity { IDENTITY_BUNDLE, IDENTITY_UNIQUE };
enum out_of_memory { OOM_ENDS_SANDBOX, OOM_ENDS_PROCESS };

extern const struct name backend_names[];

struct secret {
    const char *name;
    const char *file;
    enum secret_form { SECRET_AS_FILE, SECRET_AS_ENV, SECRET_AS_HEADER } as;

    /* These apply only to SECRET_AS_HEADER. */
    string_list hosts; /* network rules for the destinations that get the header */
    const char *header;
    const char *format; /* "{}" stands for the value */
};

typedef LIST(struct secret) secret_list;

struct artifact_settings {
    const char *dir; /* NULL for no artifacts */
    uint64_t max_bytes, max_files, keep_ms;
};

struct gvisor_settings {
    const char *path; /* runsc's path; NULL to search the usual places */
    enum gvisor_platform { PLATFORM_DEFAULT, PLATFORM_PTRACE, PLATFORM_SYSTRAP, PLATFORM_KVM } platform;
    const char *min_version; /* YYYYMMDD; may be NULL */
    bool directfs;
    const char *debug_log; /* from the command line; may be NULL */
};

struct microvm_settings {
    const char *kernel, *initrd; /* NULL for the files that `make microvm` built */
    enum accelerator { ACCEL_KVM, ACCEL_TCG } accel;
    uint64_t boot_ms;
};

extern const struct name platform_names[], accelerator_names[];

struct profile {
    const char *name;
    /* Set if the policy file has a profile, such as "Default", whose name differs only in case from the
     * built-in name of this profile or of one that it extends. Otherwise NULL. */
    const char *near_miss;
    bool enforce;
    enum backend backend;
    enum root_mode root;
    enum identity identity;
    enum out_of_memory out_of_memory;
    uint64_t capabilities;
    bool lists_capabilities;     /* if false, the capabilities follow from `identity` and `extends_agent` */
    bool extends_agent;          /* the profile is `agent`, or one of its ancestors is */
    uint64_t limits[LIMITS];     /* in bytes, milliseconds, thousandths of a CPU, or a plain count */
    uint64_t max_sandboxes;      /* how many lasting sandboxes one tenant of the service may have at once */
    uint64_t max_storage;        /* how many bytes of snapshots and images one tenant may keep */
    string_list published_ports; /* a sandbox's ports that the service forwards without a token */
    string_list images_allow;    /* patterns of the references that a request may pull */
    bool sudo;
    string_list env_allow;
    bool env_plain_values;
    string_list mounts_writable, mounts_allow, mounts_mask, mounts_unmask;
    enum writable_volumes volumes;
    struct network_settings network;
    secret_list secrets;
    struct artifact_settings artifacts;
    struct gvisor_settings gvisor;
    struct microvm_settings microvm;
    const char *on_end; /* may be NULL */
};

enum key_kind {
    KEY_FLAG,
    KEY_CHOICE,
    KEY_CAPABILITIES,
    KEY_LIMIT,
    KEY_NAME_PATTERNS,
    KEY_PATH_PATTERNS,
    KEY_PATH,
    KEY_TEXT,
    KEY_TEXTS,
    KEY_PORTS,
    KEY_SECRETS,
};

struct profile_key {
    const char *name; /* dotted: "limits.memory" */
    enum key_kind kind;
    enum unit unit;
    size_t offset;
    uint64_t least, most;
    const struct name *choices;
    bool (*check)(const char *text, struct error *err); /* validates the value, or each item of a list */
};

/* Every key is declared here and nowhere else. Ends with an empty row. */
extern const struct profile_key profile_keys[];

/* Gives uid 0 the capabilities that ordinary work as root needs, such as installing packages, unless the
 * profile lists its own. This is done for `agent`, and for sandboxes with their own user namespace, where the
 * capabilities have no effect on the host. */
void profile_grant_root_inside(struct profile *profile);

const struct profile_key *profile_key_find(const char *name);
const struct profile_key *limit_key(enum limit limit);

/* "memory" for limits.memory. */
const char *limit_name(enum limit limit);
enum limit limit_from_name(const char *name); /* LIMITS if no limit has this name */

/* quantity_key_parse takes any key of kind KEY_LIMIT. The other two are shorthand for the keys under
 * `limits`. */
MUST_CHECK bool quantity_key_parse(const struct profile_key *key, const char *text, uint64_t *value,
                                   struct error *err);
MUST_CHECK bool limit_parse(enum limit limit, const char *text, uint64_t *value, struct error *err);
struct quantity_text limit_format(enum limit limit, uint64_t value);

/* Lays one object of a policy file over a profile. */
MUST_CHECK bool profile_apply(struct arena *arena, struct profile *profile, const struct json *layer,
                              struct error *err);

bool fits_in_header(const char *text, size_t length);
bool profile_has_header_secret(const struct profile *profile);
void profile_encode_secrets(const struct profile *profile, const char *key, struct json_writer *writer);

/* The profile's keys, as they would be written in a policy file. */
void profile_encode_members(const struct profile *profile, struct json_writer *writer);

/* Returns a hash of the settings that containers must agree on to share a network namespace, or NULL if the
 * profile allows no network. */
const char *profile_network_policy(struct arena *arena, const struct profile *profile);

/* Returns one key's value for a person to read, or NULL if the key does not apply to this profile. */
const char *profile_describe(struct arena *arena, const struct profile *profile,
                             const struct profile_key *key);
