/* A plan is what admission decided, and all that a back end is told: a config, and the controls that a config
 * cannot express. One part is about the sandbox and the other about a process in it. Both are const from
 * admission on: a later request, such as an exec or an update, is admitted afresh and gets a new plan. */
#pragma once

#include "spec/config.h"
#include "spec/profile.h"
#include "spec/share.h"

#include <time.h>

#define INPUT_PLACE "/input"
#define OUTPUT_PLACE "/output"
#define USER_HOME "/home/user"
#define TRUST_PLACE "/run/runcage"
#define TRUST_FILE "ca-bundle.pem"

/* What a sandbox without a bundle has in /etc/hostname and /etc/hosts. The host name is also listed in its
 * IPv6 form, or a lookup that tries IPv6 first would go on to the gateway and be denied. */
#define OWN_HOSTNAME_FILE "runcage\n"
#define OWN_HOSTS_FILE                                                                   \
    "127.0.0.1 localhost\n127.0.1.1 runcage\n::1 localhost ip6-localhost ip6-loopback\n" \
    "::ffff:127.0.1.1 runcage\n"

enum { MAX_SECRET_BYTES = 65536 };

struct granted_secret {
    const char *name;
    enum secret_form as;
    struct bytes content; /* the secret's file, byte for byte */

    /* The secret's text, without a byte order mark, carriage returns or the white space around it. */
    struct bytes value;

    const char *stand_in; /* the text that replaces the secret in the workload's output */
};

typedef LIST(struct granted_secret) granted_list;

/* A file that runcage puts into the sandbox. It holds either `content` or a copy of a file on the host, which
 * must still have the hash `sha256` when it is copied. */
struct supplied_file {
    const char *path; /* within the mount */
    unsigned mode;    /* the file's type and permissions; with no permission bits, anyone may read the file */

    /* The times of last access and last change, as utimensat takes them; NULL for the current time. */
    const struct timespec *times;

    const char *link_target; /* what a symlink holds; for a regular file, the earlier path of a hard link */
    struct bytes content;
    int source;

    /* The file's path beneath the directory `source`; NULL if `source` is the file itself. */
    const char *beneath;

    const char *sha256;
};

struct supplied_files {
    struct supplied_file *items;
    size_t count, capacity;
};

struct gvisor_plan {
    struct gvisor_settings settings;
    bool host_sockets;
    bool waits_for_barrier; /* this runsc registers for a memory barrier each time that it is loaded */

    /* The profile's ceilings: the most that a later exec or update may ask for. */
    uint64_t max_capabilities, max_pids;

    /* The container's current pids limit. It is kept so that an update that raises it can be refused: gVisor
     * cannot raise the limit of running processes. */
    struct maybe pids;
};

struct microvm_plan {
    struct microvm_settings settings;

    /* The workload's memory limit at boot. A microVM has a fixed size, so no update can go above it. */
    uint64_t memory;

    /* The guest's RAM: `memory`, plus what the guest's kernel needs. */
    uint64_t ram;

    /* The memory cap on the host: `ram`, plus room for QEMU itself and for scratch. */
    uint64_t host_memory;

    struct maybe host_pids;
    bool networked;

    /* These mounts and sysctls are applied inside the guest, and not on the host. */
    mount_list kernel_mounts;
    pair_list sysctl;
};

/* The layers that lie between the rootfs and the sandbox's own writes. */
struct image_plan {
    const char *store;  /* the directory that has them all; NULL if the sandbox has no image */
    string_list layers; /* directories, relative to `store`, the highest first */
    bool stands_alone;  /* the rootfs is an empty directory, and only a place to mount on */
    bool is_foreign;    /* it was made elsewhere, so its host names and its resolver do not hold here */
};

struct sandbox_plan {
    struct config config; /* its `process` is NULL: see struct process_plan */
    struct gvisor_plan gvisor;
    struct microvm_plan microvm;
    uint64_t limits[LIMITS]; /* the profile's limits, or the bundle's where those are lower */

    /* Directories that are writable although the root is not; their paths have no symlinks. */
    string_list scratch_places;

    const char *layer_path; /* with `writes_to_layer`: the host directory that takes the writes */
    enum backend backend;
    enum out_of_memory out_of_memory;
    bool enforced;          /* false is plain OCI behaviour */
    bool layered;           /* the root is an overlay that writes to scratch */
    bool writes_to_layer;   /* the root is the engine's own layer instead, with nothing laid over it */
    bool layer_holds_image; /* `layer_path` has the image's files too, so only its growth is the workload's */
    bool engine_may_write;  /* the layer is read-only by the profile alone, which does not bind the engine */
    bool scratch_on_disk;   /* a layer or a volume counts towards the scratch caps, which are then watched */
    bool unique_ids;        /* the user namespace gets a range that no other execution has */
    bool sealed;            /* no network but loopback, and what `network` allows */
    bool own_trust;         /* runcage supplies the trust roots, at TRUST_PLACE */
    bool filtered;          /* runcage's own seccomp filters apply */
    bool sudo;              /* setuid programs work, in the sandbox's own user namespace */
    bool idle;              /* a pod's pause container: runcage's idle loop runs in place of a program */

    /* The limits that `create` was sent, before they were lowered; NULL if the saved plan does not say. */
    const struct resources *requested;

    /* These come from the operator, and are left out of the saved plan. */
    struct network_settings network;
    granted_list secrets;
    struct image_plan image;
    bool reports_denials; /* there is a gateway to answer DNS even if nothing is allowed */
    bool has_reaper;      /* the command is not pid 1, and is shown its share of the host as the machine */
    bool lasting;         /* init has no program and only reaps: the agent starts every other process */
};

struct process_plan {
    struct process_config config;
    bool supplies_home;      /* HOME is runcage's, so an exec of another user does not inherit it */
    string_list dropped_env; /* the names of the variables that were withheld */

    /* These are never saved, so an exec does not inherit them. */
    string_list granted_env; /* added by the operator or by runcage, and not judged */
    string_list created_env; /* at an exec: the variables that `create` was sent */
    string_list notices;     /* lines for the caller's stderr, about what it asked for and does not get */
};

struct plan {
    struct sandbox_plan sandbox;
    struct process_plan process;
};

/* The plan that does just what the config says. */
struct plan plan_from_config(const struct config *config);

/* The reverse of plan_from_config: both parts of a plan as one config, whose `process` is a copy in the
 * arena. */
struct config plan_to_config(struct arena *arena, const struct plan *plan);

/* The back end that does the work: a pause container's is always the native one. */
enum backend plan_runs_on(const struct sandbox_plan *plan);

/* Whether the host's kernel answers a lack of memory by killing one of the workload's processes, and no more.
 */
bool plan_kernel_kills_one_process(const struct sandbox_plan *plan);

/* Under `outOfMemory: process`, an exec's processes count as larger than init's by this many thousandths of
 * the memory cap, which is the unit of oom_score_adj. */
enum { OOM_EXEC_BIAS = 100 };

/* What the workload is shown as the size of the machine. */
struct share plan_share(const struct plan *plan);

/* The workload's environment, with runcage's own variables. */
string_list plan_environment(struct arena *arena, const struct plan *plan, const char *execution);

/* Who the annotations claim asked, and the image that they name; NULL where they do not say. */
const char *config_principal(const struct config *config);
const char *config_image(const struct config *config);

/* The Kubernetes pod that the annotations name. Each is NULL where they do not say. */
struct pod {
    const char *namespace, *name, *uid;
};

struct pod config_pod(const struct config *config);

/* runcage's own filters. Both apply, the first loaded first. */
enum { OWN_FILTERS = 2 };
void own_filters(struct arena *arena, const struct sandbox_plan *plan,
                 struct seccomp_profile filters[OWN_FILTERS]);
