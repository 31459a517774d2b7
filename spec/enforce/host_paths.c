/* Which of the host's files and folders a workload must not see. */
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

/* What engines keep beneath their top folders for one container or volume. */
static const char *const per_container[] = {
    "**/*-containers/*/userdata/*", "**/volumes/*/_data",
    "**/containers/*/hostname",     "**/containers/*/hosts",
    "**/containers/*/resolv.conf",  "**/containers/*/mounts/shm",
    "**/containers/*/volumes/*",    "**/sandboxes/*/*",
    "**/pods/*/containers/*/*",     "**/pods/*/etc-hosts",
    "**/pods/*/volumes/*/*",        "**/pods/*/volume-subpaths/*/*/*",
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

bool any_name_matches(const struct host_object *object, const char *pattern)
{
    FOR_EACH (name, object->names)
        if (path_matches(pattern, *name))
            return true;
    return false;
}

static bool matches_any(const struct host_object *object, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (any_name_matches(object, patterns[i]))
            return true;
    return false;
}

bool is_engine_secret(const struct host_object *object)
{
    return matches_any(object, engine_secrets, COUNT_OF(engine_secrets));
}

enum reach { AT_OR_ABOVE, ALSO_BENEATH_BUT_ENGINES, ALSO_BENEATH };

static const char *compare_with(struct enforcement *e, const char *path, const struct guarded_path *guarded,
                                enum reach reach)
{
    const char *rest = path_within(guarded->path, path);
    const bool beneath_counts =
        reach == ALSO_BENEATH || (reach == ALSO_BENEATH_BUT_ENGINES && guarded->kind != GUARD_ENGINE);
    const char *relation = rest                                                 ? (*rest ? "holds" : "is")
                           : beneath_counts && path_within(path, guarded->path) ? "is part of"
                                                                                : NULL;

    return relation
               ? arena_format(e->arena, "%s %s %.200s", relation, kind_words[guarded->kind], guarded->path)
               : NULL;
}

static const char *guarded_danger(struct enforcement *e, const char *path, enum reach reach)
{
    const char *danger = NULL;

    /* /var/run is a link to /run, which a path that could not be examined may still go through. */
    if (path_within(path, "/var/run"))
        path += sizeof "/var" - 1;
    for (const struct guarded_path *guarded = well_known_paths; guarded->path && !danger; guarded++)
        danger = compare_with(e, path, guarded, reach);
    FOR_EACH (guarded, e->facts->guarded)
        danger = danger ? danger : compare_with(e, path, guarded, reach);
    return danger;
}

const char *host_path_danger(struct enforcement *e, const char *path)
{
    return guarded_danger(e, path, AT_OR_ABOVE);
}

static const char *kind_danger(struct enforcement *e, const struct host_object *object)
{
    /* One that could not be examined is judged by its name. */
    if (object->type == S_IFSOCK || (object->type == 0 && any_name_matches(object, "**/*.sock")))
        return "is a socket";
    if (object->type == S_IFIFO)
        return "is a FIFO";
    if (object->type == S_IFCHR || object->type == S_IFBLK)
        return "is a device of the host's /dev";
    FOR_EACH_IN_ARRAY (type, kernel_file_systems)
        if (text_equal(*type, object->fs_type))
            return arena_format(e->arena, "is part of the host's %s file system", *type);
    return NULL;
}

const char *host_object_danger(struct enforcement *e, const struct host_object *object)
{
    const bool one_containers = matches_any(object, per_container, COUNT_OF(per_container));
    const char *danger = kind_danger(e, object);

    FOR_EACH (name, object->names)
        danger = danger ? danger
                        : guarded_danger(e, *name, one_containers ? ALSO_BENEATH_BUT_ENGINES : ALSO_BENEATH);
    for (const char *const *store = credential_stores; *store && !danger; store++)
        if (any_name_matches(object, arena_format(e->arena, "**/%s", *store)))
            danger = arena_format(e->arena, "is, or is part of, the credential store %s", *store);
    return danger;
}
