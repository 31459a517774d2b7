/* What `enforce` needs to know about the host and the call, gathered before it runs. */
#pragma once

#include "spec/config.h"
#include "spec/git_index.h"

#include <sys/resource.h>

/* A file or directory on the host. */
struct host_object {
    string_list names;   /* its real path, then every other path under which it is mounted */
    unsigned type;       /* S_IFDIR, S_IFSOCK and so on; 0 if it could not be examined */
    const char *fs_type; /* NULL if it could not be examined */
    bool mount_root;
    uint64_t capacity; /* the size of the object's file system, in bytes; 0 if that has no limit */
};

/* Why a file may have to be masked. The rules run from the strictest to the mildest, and code compares them
 * by that order. */
enum mask_rule {
    MASK_NOTHING,
    MASK_GUARDED,     /* the file is one of the guarded files, whatever its name */
    MASK_POLICY_NAME, /* the file's name is in mounts.mask */
    MASK_STORE,
    MASK_UNREAD, /* the file's content would decide, but could not be read */

    /* The file's name is a well-known one for secrets, which decides unless the file is a test's fixture. */
    MASK_KNOWN_NAME,

    /* For the remaining rules the content decides. Git's files have their credentials removed, and other
     * files are hidden whole. */
    MASK_GIT_CONFIG,
    MASK_GIT_LOG,
    MASK_IF_SETTING,
    MASK_IF_TOKEN,
    MASK_IF_KEY,
};

/* A secret that was found in a directory. */
struct secret_finding {
    const char *path;  /* within the directory; "" if the source is a file */
    const char *link;  /* the symlink whose name drew attention to the file, if any */
    string_list links; /* `link`, and the other symlinks in the tree on the way from `link` to the file */
    enum mask_rule rule;
    bool is_directory;
    struct bytes cleaned; /* for one of git's files: its content without the credentials */

    /* These fields describe the innermost git repository that holds the file. */
    bool in_repository, index_unread;
    const struct git_index *index;
    git_entry_span tracked;
    bool committed; /* git's objects hold exactly this content */
};

struct secret_findings {
    LIST(struct secret_finding) files;
    pair_list gaps; /* the directories that were not searched, each with the reason */
};

/* What kind of thing the engine has bound, which decides whether the workload may write to it. */
enum source_origin {
    ORIGIN_HOST,         /* a host path, even behind a volume; or anything that is not recognised */
    ORIGIN_NAMED_VOLUME, /* a volume that may be another container's too */
    ORIGIN_CLAIM,        /* a persistent volume that the kubelet mounted for this pod */
    ORIGIN_OWN_VOLUME,   /* made for this container or pod alone: an emptyDir, or an anonymous volume */
    ORIGIN_IMAGE,        /* an image volume of this pod */
    ORIGIN_POD_FILE,     /* what the engine wrote for this pod, such as a ConfigMap or the hosts file */
};

struct source_facts {
    struct host_object self;
    enum source_origin origin;

    /* The mounts beneath the source, which a recursive bind brings along. */
    LIST(struct host_object) submounts;

    string_list entries; /* a directory's entries, and the credential stores deeper within it */
    struct secret_findings findings;
};

enum namespace_user {
    USED_UNKNOWN, /* the path could not be examined */
    USED_BY_NOBODY,
    USED_BY_HOST,
    USED_BY_PEERS, /* only by runcage containers with the same profile */
    USED_BY_STRANGER,
};

/* A host path that no bundle may bind. The directories above it may not be bound either. */
struct guarded_path {
    const char *path;
    enum guarded_kind { GUARD_KERNEL, GUARD_ENGINE, GUARD_RUNTIME, GUARD_CREDENTIALS } kind;
};

/* The layer that an engine made for this one container. */
struct layer_facts {
    const char *path;    /* the host directory that takes the writes; NULL if the root is no such layer */
    const char *work;    /* an overlay's work directory, which also holds copied-up files; or NULL */
    const char *notes;   /* a per-container directory whose attributes the workload cannot reach */
    bool holds_image;    /* the storage driver keeps a whole copy of the image there too */
    bool unknown_driver; /* the engine made a layer, but runcage cannot tell where it is */
    bool can_map_ids;    /* whether the layer can be ID-mapped; examined only for a unique identity */
};

/* How a candidate for a scratch place resolves in the container's root. */
struct place_facts {
    const char *path;
    const char *real;  /* `path` with its symlinks resolved; NULL if it cannot be a directory */
    string_list links; /* the symlinks on the way from `path` to `real` */
};

/* The command-line flags and variables of `create` that a profile may refuse. */
struct request {
    unsigned preserved_fds;
    unsigned listen_fds;       /* from socket activation; they precede the preserved ones */
    const char *notify_socket; /* the caller's NOTIFY_SOCKET; may be NULL */
    bool no_pivot;
    bool no_new_keyring;
};

struct facts {
    struct request request;
    bool rootless;
    bool started; /* at an exec: whether the container has been started */
    struct source_facts root;
    bool rootfs_is_host_root;
    struct layer_facts layer;
    LIST(struct place_facts) places;
    /* The user's home directory according to the image's /etc/passwd, or NULL. At an exec it is init's home
     * if the user is the same, and NULL otherwise. */
    const char *home;
    LIST(struct source_facts) sources;
    LIST(struct guarded_path) guarded; /* runcage's own files, and other names of the well-known paths */
    enum namespace_user namespaces[NS_TYPES];
    bool cgroup_occupied, cgroup_within_another;
    uint64_t hard_limits[RLIMIT_NLIMITS]; /* the caller's hard rlimits */
    int64_t oom_score_adj;                /* the caller's oom_score_adj */
    string_list unchecked;                /* what could not be examined, in words */
};

/* Both arrays end with a zeroed element. */
extern const struct guarded_path well_known_paths[];
extern const char *const credential_stores[];
