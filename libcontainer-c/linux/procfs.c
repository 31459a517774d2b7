#include "libcontainer-c/linux/procfs.h"

#include "libcontainer-c/linux/mount.h"

#include <string.h>

int procfs_open_private(struct error *err)
{
    const int procfs = tree_create("proc", "proc", (string_list){0}, err);

    if (procfs < 0)
        fail_within(err, "open a private procfs");
    return procfs;
}

/* As sysctl(8) has it: if the first separator is a dot, dots and slashes trade places. */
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

bool procfs_set_apparmor(int procfs, const char *profile, struct error *err)
{
    OWNED_ARENA arena = {0};

    return file_set(procfs, "thread-self/attr/apparmor/exec", arena_format(&arena, "exec %s", profile),
                    err) ||
           fail_within(err, "apply the AppArmor profile %s", profile);
}
