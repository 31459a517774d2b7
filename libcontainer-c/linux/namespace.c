#include "libcontainer-c/linux/namespace.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/ioctl.h>

static const struct {
    const char *file;
    int flag;
} kinds[NS_TYPES] = {
    [NS_USER] = {"user", CLONE_NEWUSER}, [NS_IPC] = {"ipc", CLONE_NEWIPC},
    [NS_UTS] = {"uts", CLONE_NEWUTS},    [NS_NETWORK] = {"net", CLONE_NEWNET},
    [NS_PID] = {"pid", CLONE_NEWPID},    [NS_CGROUP] = {"cgroup", CLONE_NEWCGROUP},
    [NS_TIME] = {"time", CLONE_NEWTIME}, [NS_MOUNT] = {"mnt", CLONE_NEWNS},
};

int namespace_open(const char *path, enum namespace_type type, struct error *err)
{
    const char *name = name_of(namespace_names, (int)type);
    OWNED_FD found = open(path, O_PATH | O_CLOEXEC);
    const bool is_namespace = found >= 0 && is_on_file_system(found, NSFS_MAGIC);
    OWNED_FD fd = is_namespace ? open(fd_link(found).path, O_RDONLY | O_CLOEXEC) : -1;

    if (found < 0 || (is_namespace && fd < 0))
        fail_errno(err, "open %s namespace %s", name, path);
    else if (!is_namespace || ioctl(fd, NS_GET_NSTYPE) != kinds[type].flag)
        fail(err, "%s is not a %s namespace", path, name);
    else
        return fd_take(&fd);
    return -1;
}

bool namespace_of(const char *process, enum namespace_type type, struct stat *identity)
{
    char path[64];

    text_format(path, sizeof path, "/proc/%s/ns/%s", process, kinds[type].file);
    return stat(path, identity) == 0;
}

bool namespace_make(enum namespace_type type, struct error *err)
{
    return unshare(kinds[type].flag) == 0 ||
           fail_errno(err, "create a %s namespace", name_of(namespace_names, (int)type));
}

bool namespace_join(int fd, enum namespace_type type, struct error *err)
{
    return setns(fd, kinds[type].flag) == 0 ||
           fail_errno(err, "join the %s namespace", name_of(namespace_names, (int)type));
}

bool namespace_join_process(int pidfd, pid_t pid, unsigned types, struct error *err)
{
    char process[16];
    int flags = 0;

    text_format(process, sizeof process, "%d", pid);
    for (enum namespace_type type = 0; type < NS_TYPES; type++) {
        struct stat ours;
        struct stat theirs;

        /* One that cannot be compared is joined, or else the call fails. One that the kernel lacks is not. */
        if ((types & 1U << type) && namespace_of("self", type, &ours) &&
            !(namespace_of(process, type, &theirs) && same_file(&ours, &theirs)))
            flags |= kinds[type].flag;
    }
    return flags == 0 || setns(pidfd, flags) == 0 || fail_errno(err, "join the container's namespaces");
}

bool namespace_visit_network(int fd, bool (*visit)(void *context, struct error *err), void *context,
                             struct error *err)
{
    OWNED_FD home = namespace_open("/proc/self/ns/net", NS_NETWORK, err);

    if (home < 0 || !namespace_join(fd, NS_NETWORK, err))
        return false;

    const bool visited = visit(context, err);
    return namespace_join(home, NS_NETWORK, err) && visited;
}

bool namespace_set_time_offsets(const struct config *config, struct error *err)
{
    OWNED_ARENA arena = {0};

    FOR_EACH (offset, config->time_offsets)
        if (!file_set(
                AT_FDCWD, "/proc/self/timens_offsets",
                arena_format(&arena, "%s %" PRId64 " %u", offset->clock, offset->secs, offset->nanosecs),
                err))
            return false;
    return true;
}
