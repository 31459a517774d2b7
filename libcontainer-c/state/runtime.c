#include "libcontainer-c/state/runtime.h"

#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool runtime_has_host_privilege(void)
{
    return geteuid() == 0 && in_hosts_user_namespace();
}

/* Root of a whole system that runs in a user namespace has no session directory, or root's own. */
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

/* A path under one of the user's XDG directories, or NULL for root and for a user who has none. */
static const char *user_path(struct arena *arena, const char *variable, const char *under_home,
                             const char *rest)
{
    const char *directory = getenv(variable);
    const char *home = getenv("HOME");

    if (!runtime_is_rootless())
        return NULL;
    if (directory && directory[0] == '/')
        return arena_format(arena, "%s/%s", directory, rest);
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

/* A directory in the user's session directory, or in /run for root and for a user who has none. */
static const char *run_directory(struct arena *arena, const char *name)
{
    const char *users = user_path(arena, "XDG_RUNTIME_DIR", NULL, name);

    return users ? users : path_resolve(arena, "/run", name);
}

const char *runtime_root(struct arena *arena, const struct runtime *runtime)
{
    return runtime->root ? runtime_absolute(arena, runtime->root) : run_directory(arena, "runcage");
}

const char *runtime_base(struct arena *arena)
{
    return run_directory(arena, "runcage-bases");
}

const char *runtime_empty_root(struct arena *arena)
{
    return run_directory(arena, "runcage-empty");
}

const char *runtime_cache(struct arena *arena)
{
    return run_directory(arena, "runcage-cache");
}

const char *runtime_images(struct arena *arena)
{
    return runtime_is_rootless() ? user_path(arena, "XDG_STATE_HOME", ".local/state", "runcage/images")
                                 : "/var/lib/runcage/images";
}

const char *runtime_users_policy(struct arena *arena)
{
    return user_path(arena, "XDG_CONFIG_HOME", ".config", "runcage/policy.json");
}

const char *runtime_audit_log(struct arena *arena, const struct policy *policy)
{
    const char *users = user_path(arena, "XDG_STATE_HOME", ".local/state", "runcage/audit.jsonl");

    return policy->audit.path ? policy->audit.path : users ? users : "/var/log/runcage/audit.jsonl";
}

/* The head file lies outside the log's directory, so that it survives the removal of that directory. It is
 * named after the log, since each log has its own. */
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
