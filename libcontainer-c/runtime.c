#include "libcontainer-c/runtime.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SYSTEM_POLICY "/etc/runcage/policy.json"

enum { OVERFLOW_UID = 65534 };

bool runtime_has_host_privilege(void)
{
    return geteuid() == 0 && in_hosts_user_namespace();
}

/* Root of a whole system that runs in a user namespace has no session folder, or root's own. */
bool runtime_is_rootless(void)
{
    const char *session = getenv("XDG_RUNTIME_DIR");

    return geteuid() != 0 ||
           (!text_is_empty(session) && !text_equal(session, "/run/user/0") && !in_hosts_user_namespace());
}

bool runtime_may_lack_cgroups(const struct runtime *runtime)
{
    return runtime->rootless == ROOTLESS_AUTO ? !runtime_has_host_privilege()
                                              : runtime->rootless == ROOTLESS_YES;
}

/* A path under one of the user's XDG folders, or NULL for root and for a user who has none. */
static const char *user_path(struct arena *arena, const char *variable, const char *under_home,
                             const char *rest)
{
    const char *folder = getenv(variable);
    const char *home = getenv("HOME");

    if (!runtime_is_rootless())
        return NULL;
    if (folder && folder[0] == '/')
        return arena_format(arena, "%s/%s", folder, rest);
    return under_home && home && home[0] == '/' ? arena_format(arena, "%s/%s/%s", home, under_home, rest)
                                                : NULL;
}

const char *runtime_absolute(struct arena *arena, const char *path)
{
    char *cwd = path[0] == '/' ? NULL : getcwd(NULL, 0);
    const char *resolved = cwd ? path_resolve(arena, cwd, path) : path;

    free(cwd);
    return resolved;
}

const char *runtime_root(struct arena *arena, const struct runtime *runtime)
{
    const char *users = user_path(arena, "XDG_RUNTIME_DIR", NULL, "runcage");

    return runtime->root ? runtime_absolute(arena, runtime->root) : users ? users : "/run/runcage";
}

const char *runtime_base(struct arena *arena)
{
    const char *users = user_path(arena, "XDG_RUNTIME_DIR", NULL, "runcage-bases");

    return users ? users : "/run/runcage-bases";
}

const char *runtime_cache(struct arena *arena)
{
    const char *users = user_path(arena, "XDG_RUNTIME_DIR", NULL, "runcage-cache");

    return users ? users : "/run/runcage-cache";
}

const char *runtime_audit_log(struct arena *arena, const struct policy *policy)
{
    const char *users = user_path(arena, "XDG_STATE_HOME", ".local/state", "runcage/audit.jsonl");

    return policy->audit.path ? policy->audit.path : users ? users : "/var/log/runcage/audit.jsonl";
}

/* Outside the log's folder, so that it outlasts that too, and named after the log, since each has its own. */
static const char *default_audit_head(struct arena *arena, const char *log)
{
    const char *clean = path_clean(arena, log);
    const char *users = user_path(arena, "XDG_STATE_HOME", ".local/state", "runcage-heads");

    /* A user who has no home has no other place. */
    if (!users && runtime_is_rootless())
        return arena_format(arena, "%s.head", log);
    return arena_format(arena, "%s/%.32s.json", users ? users : "/var/lib/runcage/heads",
                        digest_of(clean, strlen(clean)).hex);
}

struct audit_settings runtime_audit_settings(struct arena *arena, const struct policy *policy)
{
    struct audit_settings settings = policy->audit;

    settings.path = runtime_audit_log(arena, policy);
    settings.head = settings.head ? settings.head : default_audit_head(arena, settings.path);
    return settings;
}

/* Only a file that is plainly absent means "no policy": a dangling link or a locked folder is an error. */
static bool is_absent(const char *path)
{
    struct stat status;

    return !path || (lstat(path, &status) < 0 && errno == ENOENT);
}

static const char *find_policy(struct arena *arena, const struct runtime *runtime)
{
    const char *users = user_path(arena, "XDG_CONFIG_HOME", ".config", "runcage/policy.json");

    if (runtime->policy)
        return runtime_absolute(arena, runtime->policy);
    return !is_absent(SYSTEM_POLICY) ? SYSTEM_POLICY : !is_absent(users) ? users : NULL;
}

static bool read_policy(struct arena *arena, const char *path, struct bytes *text, struct error *err)
{
    OWNED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(err, "open policy %s", path);

    /* Seen from a user's own namespace, root's files belong to nobody. */
    const bool may_be_roots =
        text_equal(path, SYSTEM_POLICY) && status.st_uid == OVERFLOW_UID && !in_hosts_user_namespace();
    if (status.st_uid != 0 && status.st_uid != geteuid() && !may_be_roots)
        return fail(err, "policy %s belongs to user %u, who could write to it (chown it to root)", path,
                    status.st_uid);
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return fail(err, "policy %s is writable by others (chmod go-w it)", path);
    return file_read_fd(arena, fd, path, JSON_MOST_BYTES, text, err);
}

bool runtime_load_policy(struct arena *arena, const struct runtime *runtime, struct policy *policy,
                         struct error *err)
{
    const char *path = find_policy(arena, runtime);
    struct bytes text = {0};
    struct stat status;

    /* `su` and `setpriv` can leave another user's HOME in place. */
    if (path && !runtime->policy && !text_equal(path, SYSTEM_POLICY) && lstat(path, &status) < 0 &&
        errno == EACCES)
        return fail(err,
                    "user %u may not look for a policy at %s: permission denied (use sudo, or set HOME and "
                    "XDG_CONFIG_HOME to this user's own)",
                    geteuid(), path);
    return (!path || read_policy(arena, path, &text, err)) && policy_parse(arena, path, text, policy, err);
}
