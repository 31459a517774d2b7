#include "libcontainer-c/state/policy_file.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define SYSTEM_POLICY "/etc/runcage/policy.json"

enum { OVERFLOW_UID = 65534 };

/* Only a file that is plainly absent means "no policy": a dangling link or a locked directory is an error. */
static bool is_absent(const char *path)
{
    struct stat status;

    return !path || (lstat(path, &status) < 0 && errno == ENOENT);
}

const char *policy_file_find(struct arena *arena, const struct runtime *runtime)
{
    const char *users = runtime_users_policy(arena);

    if (runtime->policy)
        return runtime_absolute(arena, runtime->policy);
    return !is_absent(SYSTEM_POLICY) ? SYSTEM_POLICY : !is_absent(users) ? users : NULL;
}

bool policy_file_read(struct arena *arena, struct policy_file *file, struct error *err)
{
    if (!file->path)
        return true;

    OWNED_FD fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 || fstat(fd, &file->status) < 0)
        return fail_errno(err, "open policy %s", file->path);
    return file_read_fd(arena, fd, file->path, JSON_MAX_BYTES, &file->text, err);
}

bool policy_file_check_owner(const struct policy_file *file, struct error *err)
{
    const uid_t owner = file->status.st_uid;

    if (!file->path)
        return true;

    /* Seen from a user's own namespace, root's files belong to nobody. */
    const bool may_be_roots =
        text_equal(file->path, SYSTEM_POLICY) && owner == OVERFLOW_UID && !in_hosts_user_namespace();
    if (owner != 0 && owner != geteuid() && !may_be_roots)
        return fail(err, "policy %s belongs to user %u, who could write to it (chown it to root)", file->path,
                    owner);
    return !(file->status.st_mode & (S_IWGRP | S_IWOTH)) ||
           fail(err, "policy %s is writable by others (chmod go-w it)", file->path);
}

bool runtime_load_policy(struct arena *arena, const struct runtime *runtime, struct policy *policy,
                         struct error *err)
{
    struct policy_file file = {.path = policy_file_find(arena, runtime)};

    /* `su` and `setpriv` can leave another user's HOME in place. */
    if (file.path && !runtime->policy && !text_equal(file.path, SYSTEM_POLICY) &&
        lstat(file.path, &file.status) < 0 && errno == EACCES)
        return fail(err,
                    "user %u may not look for a policy at %s: permission denied (use sudo, or set HOME and "
                    "XDG_CONFIG_HOME to this user's own)",
                    geteuid(), file.path);
    return policy_file_read(arena, &file, err) && policy_file_check_owner(&file, err) &&
           policy_parse(arena, file.path, file.text, policy, err);
}

bool policy_file_salvage(struct arena *arena, const struct runtime *runtime, struct policy *policy,
                         struct problems *problems, struct error *err)
{
    struct policy_file file = {.path = policy_file_find(arena, runtime)};

    *problems = (struct problems){.arena = arena};
    if (!policy_file_read(arena, &file, err) || !policy_file_check_owner(&file, err))
        return false;
    policy_examine(arena, file.path, file.text, policy, problems);
    if (problems->messages.count > 0)
        log_warning("%s; nothing can start until that is mended (see \"runcage policy check\")",
                    problems->messages.items[0]);
    return true;
}
