/* Which of the host's files and directories a workload must not see. */
#include "spec/enforce/rules.h"

#include "base/path.h"
#include "base/text.h"

#include <sys/stat.h>

const struct guarded_path well_known_paths[] = {
    {"/proc", GUARD_KERNEL},
    {"/sys", GUARD_KERNEL},
    {"/dev", GUARD_KERNEL},
    {"/run/containerd", GUARD_ENGINE},
    {"/run/containers", GUARD_ENGINE},
    {"/run/crio", GUARD_ENGINE},
    {"/run/crun", GUARD_ENGINE},
    {"/run/docker", GUARD_ENGINE},
    {"/run/k3s", GUARD_ENGINE},
    {"/run/libpod", GUARD_ENGINE},
    {"/run/podman", GUARD_ENGINE},
    {"/run/runc", GUARD_ENGINE},
    {"/var/lib/containerd", GUARD_ENGINE},
    {"/var/lib/containers", GUARD_ENGINE},
    {"/var/lib/docker", GUARD_ENGINE},
    {"/var/lib/etcd", GUARD_ENGINE},
    {"/var/lib/kubelet", GUARD_ENGINE},
    {"/var/lib/rancher/k3s/agent", GUARD_ENGINE},
    {"/var/lib/rancher/k3s/server", GUARD_ENGINE},
    {"/etc/runcage", GUARD_RUNTIME},
    {"/run/runcage", GUARD_RUNTIME},
    {"/run/runcage-ids", GUARD_RUNTIME},
    {"/var/lib/runcage", GUARD_RUNTIME},
    {"/var/log/runcage", GUARD_RUNTIME},
    {"/etc/gshadow", GUARD_CREDENTIALS},
    {"/etc/gshadow-", GUARD_CREDENTIALS},
    {"/etc/krb5.keytab", GUARD_CREDENTIALS},
    {"/etc/kubernetes", GUARD_CREDENTIALS},
    {"/etc/shadow", GUARD_CREDENTIALS},
    {"/etc/shadow-", GUARD_CREDENTIALS},
    {"/etc/ssh", GUARD_CREDENTIALS},
    {"/etc/ssl/private", GUARD_CREDENTIALS},
    {"/home/USER/.ssh", GUARD_CREDENTIALS},
    {"/root/.ssh", GUARD_CREDENTIALS},
    {"/run/credentials", GUARD_CREDENTIALS},
    {"/run/secrets", GUARD_CREDENTIALS},
    {0},
};

const char *const credential_stores[] = {
    ".aws",   ".azure", ".config/gcloud",  ".config/gh", ".docker/config.json",
    ".gnupg", ".kube",  ".password-store", ".ssh",       ".vault-token",
    NULL,
};

static const char *const engine_secrets[] = {
    "**/kubernetes.io~projected", "**/kubernetes.io~secret", "**/userdata/secrets",
    "**/userdata/run/secrets",    "**/mounts/secrets",
};

/* Files and directories that an engine keeps for one container or volume. They may be bound although they lie
 * within the engine's own directory. */
static const char *const per_container[] = {
    "**/userdata/.containerenv",
    "**/userdata/group",
    "**/userdata/hostname",
    "**/userdata/hosts",
    "**/userdata/localtime",
    "**/userdata/passwd",
    "**/userdata/resolv.conf",
    "**/userdata/shm",
    "**/volumes/*/_data",
    "**/containers/*/hostname",
    "**/containers/*/hosts",
    "**/containers/*/resolv.conf",
    "**/containers/*/mounts/shm",
    "**/containers/*/volumes/*",
    "**/sandboxes/*/*",
    "**/pods/*/containers/*/*",
    "**/pods/*/etc-hosts",
    "**/pods/*/volumes/*/*",
    "**/pods/*/volume-subpaths/*/*/*",
};

static const char *const kernel_file_systems[] = {
    "binfmt_misc", "bpf",      "cgroup",     "cgroup2",   "configfs", "debugfs",
    "devpts",      "devtmpfs", "efivarfs",   "fusectl",   "mqueue",   "nsfs",
    "proc",        "pstore",   "securityfs", "selinuxfs", "sysfs",    "tracefs",
};

static const char *const kind_words[] = {
    [GUARD_KERNEL] = "the host's",
    [GUARD_ENGINE] = "the engine folder",
    [GUARD_RUNTIME] = "runcage's own",
    [GUARD_CREDENTIALS] = "the credential store",
};

static bool any_name_matches(const struct host_object *object, const char *pattern)
{
    return is_listed(object, (string_list){&pattern, 1, 0});
}

bool is_engine_secret(const struct host_object *object)
{
    return is_listed(object, STRINGS_OF(engine_secrets));
}

/* Values of `reach`. A guarded path and the directories above it are always refused. Paths beneath it are
 * refused only if `reach` has the bit for its kind. */
enum {
    ALL_KINDS = 0xf,
    BUT_ENGINES = ALL_KINDS & ~(1 << GUARD_ENGINE),
    BUT_ENGINES_AND_KERNEL = BUT_ENGINES & ~(1 << GUARD_KERNEL)
};

static const char *compare_with(struct enforcement *e, const char *path, const struct guarded_path *guarded,
                                unsigned reach)
{
    const char *rest = path_within(guarded->path, path);
    const bool beneath_counts = reach & 1U << guarded->kind;
    const char *relation = rest                                                 ? (*rest ? "holds" : "is")
                           : beneath_counts && path_within(path, guarded->path) ? "is part of"
                                                                                : NULL;

    return relation
               ? arena_format(e->arena, "%s %s %.200s", relation, kind_words[guarded->kind], guarded->path)
               : NULL;
}

static const char *guarded_danger(struct enforcement *e, const char *path, unsigned reach)
{
    const char *danger = NULL;

    /* /var/run is a symlink to /run. A path that could not be examined has not been resolved, and may still
     * use it. */
    if (path_within(path, "/var/run"))
        path += sizeof "/var" - 1;
    for (const struct guarded_path *guarded = well_known_paths; guarded->path && !danger; guarded++)
        danger = compare_with(e, path, guarded, reach);
    FOR_EACH (guarded, e->facts->guarded)
        danger = danger ? danger : compare_with(e, path, guarded, reach);
    return danger;
}

static const char *kind_danger(struct enforcement *e, const struct host_object *object)
{
    /* An object that could not be examined has type 0, and is judged by its name. */
    if (object->type == S_IFSOCK || (object->type == 0 && any_name_matches(object, "**/*.sock")))
        return "is a socket";
    if (object->type == S_IFIFO)
        return "is a FIFO";
    if (object->type == S_IFCHR || object->type == S_IFBLK)
        return "is a device of the host's /dev";
    if (strings_contain(STRINGS_OF(kernel_file_systems), object->fs_type))
        return arena_format(e->arena, "is part of the host's %s file system", object->fs_type);
    return NULL;
}

static const char *store_danger(struct enforcement *e, const struct host_object *object, const char *relation)
{
    for (const char *const *store = credential_stores; *store; store++)
        if (any_name_matches(object, arena_format(e->arena, "**/%s", *store)))
            return arena_format(e->arena, "%s the credential store %s", relation, *store);
    return NULL;
}

static const char *danger_within_reach(struct enforcement *e, const struct host_object *object,
                                       unsigned reach)
{
    const char *danger = kind_danger(e, object);

    FOR_EACH (name, object->names)
        danger = danger ? danger : guarded_danger(e, *name, reach);
    return danger ? danger : store_danger(e, object, "is, or is part of,");
}

const char *host_object_danger(struct enforcement *e, const struct host_object *object)
{
    return danger_within_reach(e, object,
                               is_listed(object, STRINGS_OF(per_container)) ? BUT_ENGINES : ALL_KINDS);
}

/* A rootfs normally lies beneath an engine's directory, and may have been unpacked into /dev/shm. */
const char *rootfs_danger(struct enforcement *e, const struct host_object *rootfs)
{
    return danger_within_reach(e, rootfs, BUT_ENGINES_AND_KERNEL);
}

bool is_listed(const struct host_object *object, string_list patterns)
{
    FOR_EACH (name, object->names)
        if (path_matches_any(patterns, *name))
            return true;
    return false;
}

struct host_object host_object_within(struct arena *arena, string_list names, const char *path)
{
    struct host_object object = {0};

    FOR_EACH (name, names)
        LIST_PUSH(arena, object.names, path_resolve(arena, *name, path));
    return object;
}

static bool ends_a_store(const char *entry)
{
    for (const char *const *store = credential_stores; *store; store++)
        if (text_equal(path_leaf(*store), path_leaf(entry)))
            return true;
    return false;
}

const char *entries_danger(struct enforcement *e, const struct source_facts *directory)
{
    FOR_EACH (entry, directory->entries) {
        if (!ends_a_store(*entry))
            continue;

        const struct host_object object = host_object_within(e->arena, directory->self.names, *entry);
        const char *danger = store_danger(e, &object, "holds");
        if (danger && !is_listed(&object, e->profile->mounts_allow))
            return danger;
    }
    return NULL;
}

bool is_in_engine_directory(struct enforcement *e, const struct host_object *object)
{
    FOR_EACH (name, object->names)
        if (guarded_danger(e, *name, 1 << GUARD_ENGINE))
            return true;
    return object->mount_root && text_equal(object->fs_type, "overlay");
}
