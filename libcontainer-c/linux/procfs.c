/* Writes sysctls and security labels through a private procfs. */
#include "libcontainer-c/linux/procfs.h"

#include "base/text.h"
#include "libcontainer-c/linux/mount.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

int procfs_open_private(struct error *err)
{
    const int procfs = tree_create("proc", "proc", (string_list){0}, err);

    return procfs >= 0 ? procfs : fail_fd_within(err, "open a private procfs");
}

/* Follows sysctl(8): if the first separator is a dot, dots and slashes are swapped. */
static const char *sysctl_path(struct arena *arena, const char *key)
{
    char *path = arena_format(arena, "sys/%s", key);

    if (key[strcspn(key, "./")] == '.')
        for (char *c = path + strlen("sys/"); *c; c++)
            *c = (char)(*c == '.' ? '/' : *c == '/' ? '.' : *c);
    return path;
}

bool procfs_set_sysctls(int procfs, pair_list sysctls, struct error *err)
{
    OWNED_ARENA arena = {0};

    FOR_EACH (sysctl, sysctls)
        if (!file_set(procfs, sysctl_path(&arena, sysctl->key), sysctl->value, err))
            return fail_within(err, "sysctl %s", sysctl->key);
    return true;
}

static bool has_apparmor_profile(const struct process_config *process)
{
    return !text_is_empty(process->apparmor_profile) && !text_equal(process->apparmor_profile, "unconfined");
}

bool process_has_labels(const struct process_config *process)
{
    return has_apparmor_profile(process) || !text_is_empty(process->selinux_label);
}

bool selinux_is_enabled(void)
{
    return access("/sys/fs/selinux/enforce", F_OK) == 0;
}

bool procfs_set_labels(int procfs, const struct process_config *process, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *label = process->selinux_label;

    if (has_apparmor_profile(process) &&
        !file_set(procfs, "thread-self/attr/apparmor/exec",
                  arena_format(&arena, "exec %s", process->apparmor_profile), err))
        return fail(err, "unable to apply the AppArmor profile %s: %s", process->apparmor_profile,
                    err->code == ENOENT || err->code == EINVAL ? "it is not loaded, or AppArmor is off"
                                                               : strerror(err->code));
    if (text_is_empty(label))
        return true;
    if (!selinux_is_enabled())
        return fail(err, "process.selinuxLabel is set, but SELinux is not enabled");
    return (file_set(procfs, "thread-self/attr/exec", label, err) &&
            file_set(procfs, "thread-self/attr/keycreate", label, err)) ||
           fail_within(err, "unable to apply the SELinux label");
}
