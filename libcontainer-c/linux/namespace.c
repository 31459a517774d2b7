#include "libcontainer-c/linux/namespace.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"

#include <fcntl.h>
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

static bool write_map(pid_t pid, const char *file, id_mapping_list mappings, struct error *err)
{
    OWNED_ARENA arena = {0};
    string_list lines = {0};

    FOR_EACH (mapping, mappings)
        LIST_PUSH(&arena, lines,
                  arena_format(&arena, "%u %u %u", mapping->container_id, mapping->host_id, mapping->size));
    return file_set(AT_FDCWD, arena_format(&arena, "/proc/%d/%s", pid, file),
                    strings_join(&arena, lines, "\n"), err);
}

bool namespace_write_id_maps(pid_t pid, const struct config *config, struct error *err)
{
    return write_map(pid, "uid_map", config->uid_mappings, err) &&
           write_map(pid, "gid_map", config->gid_mappings, err);
}

bool id_on_host(id_mapping_list mappings, uint32_t id, uint32_t *host_id)
{
    FOR_EACH (mapping, mappings) {
        if (id >= mapping->container_id && id - mapping->container_id < mapping->size) {
            *host_id = mapping->host_id + (id - mapping->container_id);
            return true;
        }
    }
    return false;
}
