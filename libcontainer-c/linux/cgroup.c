/* Creates, limits, enters and removes a cgroup. */
#include "libcontainer-c/linux/cgroup_files.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { LINGERING_MS = 300, REMOVAL_TIMEOUT_MS = 5000 };

static const struct schema directory_schema = {
    OBJECT_OF(struct cgroup_directory,
              MEMBER(struct cgroup_directory, "controllers", controllers, &schema_string, REQUIRED),
              MEMBER(struct cgroup_directory, "mount", mount, &schema_string, REQUIRED),
              MEMBER(struct cgroup_directory, "path", path, &schema_string, REQUIRED),
              MEMBER(struct cgroup_directory, "inode", inode, &schema_u64, OPTIONAL)),
};

const struct schema cgroup_schema = {CODEC(list, struct cgroup), .item = &directory_schema};

static bool directory_is_occupied(const char *path)
{
    OWNED_ARENA arena = {0};
    OWNED_FD members = open(arena_format(&arena, "%s/cgroup.procs", path), O_RDONLY | O_CLOEXEC);
    struct stat status;
    char first = 0;

    if (members < 0)
        return errno_is_trouble(errno);

    /* A cgroup with a child cgroup counts as occupied too. A directory has two links, plus one for each
     * subdirectory. */
    return read(members, &first, 1) != 0 || stat(path, &status) < 0 || status.st_nlink > 2;
}

bool cgroup_is_occupied(const struct cgroup *cgroup)
{
    FOR_EACH (directory, cgroup->directories)
        if (directory_is_occupied(directory->path))
            return true;
    return false;
}

bool cgroup_is_within_claimed(const struct cgroup *cgroup)
{
    OWNED_ARENA arena = {0};
    const struct cgroup_directory *first = &cgroup->directories.items[0];

    for (const char *path = path_parent(&arena, first->path); strlen(path) > strlen(first->mount);
         path = path_parent(&arena, path)) {
        OWNED_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        if (fd < 0 ? errno_is_trouble(errno) : !fd_lock(fd, LOCK_SH | LOCK_NB))
            return true;
    }
    return false;
}

bool cgroup_is_still_ours(const struct cgroup *cgroup)
{
    struct stat status;

    return cgroup->directories.count > 0 && stat(cgroup->directories.items[0].path, &status) == 0 &&
           status.st_ino == cgroup->directories.items[0].inode;
}

static bool make_directory(const struct cgroup *cgroup, const struct cgroup_directory *directory,
                           struct error *err)
{
    if (!directory_make(directory->path, 0755, err))
        return false;
    if (cgroup_is_v2(cgroup))
        return cgroup_v2_enable_controllers(directory, err);
    return directory != cgroup_directory_of(cgroup, "cpuset") ||
           cgroup_v1_inherit_cpuset(directory->path, err);
}

/* Creates the directory and locks it. Without the lock, two containers created at the same time with the same
 * path would both find it empty, and would share it. */
static int claim(const char *path, struct error *err)
{
    if (!directory_make(path, 0755, err))
        return -1;

    OWNED_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_fd_errno(err, "open %s", path);
    if (!fd_lock(fd, LOCK_EX | LOCK_NB) || directory_is_occupied(path))
        return fail_fd(err, "container's cgroup is not empty: %s", path);
    return fd_take(&fd);
}

int cgroup_create(struct cgroup *cgroup, struct error *err)
{
    OWNED_FD claimed = claim(cgroup->directories.items[0].path, err);

    if (claimed < 0)
        return -1;
    FOR_EACH (directory, cgroup->directories) {
        struct stat status;

        if (!make_directory(cgroup, directory, err))
            return -1;
        if (stat(directory->path, &status) < 0)
            return fail_fd_errno(err, "stat %s", directory->path);
        directory->inode = status.st_ino;
    }
    return fd_take(&claimed);
}

static const char *number_or_max(struct arena *arena, struct maybe number)
{
    return number.set ? arena_format(arena, "%" PRId64, number.value) : "max";
}

bool cgroup_limit(const struct cgroup *cgroup, const struct resources *resources, struct error *err)
{
    OWNED_ARENA arena = {0};

    if ((resources->pids.value > 0 || cgroup_has_file(cgroup, "pids.max")) &&
        !cgroup_write_limit(cgroup, "pids.max", resources->pids, err))
        return false;
    FOR_EACH (limit, resources->rdma)
        if (!cgroup_write(cgroup, "rdma.max", err, "%s hca_handle=%s hca_object=%s", limit->device,
                          number_or_max(&arena, limit->hca_handles),
                          number_or_max(&arena, limit->hca_objects)))
            return false;
    if (!text_is_empty(resources->cpu.cpus) &&
        !cgroup_write(cgroup, "cpuset.cpus", err, "%s", resources->cpu.cpus))
        return false;
    if (!text_is_empty(resources->cpu.mems) &&
        !cgroup_write(cgroup, "cpuset.mems", err, "%s", resources->cpu.mems))
        return false;
    return cgroup_is_v2(cgroup) ? cgroup_v2_limit(cgroup, resources, err)
                                : cgroup_v1_limit(cgroup, resources, err);
}

bool cgroup_limit_devices(const struct cgroup *cgroup, device_rule_list rules, struct error *err)
{
    if (cgroup_is_v2(cgroup))
        return cgroup_v2_filter_devices(cgroup->directories.items[0].path, rules, err);
    return cgroup_v1_limit_devices(cgroup, rules, err);
}

bool cgroup_open_fds(struct arena *arena, const struct cgroup *cgroup, struct cgroup_fds *cgroup_fds,
                     struct error *err)
{
    *cgroup_fds = (struct cgroup_fds){.birthplace = -1};
    FOR_EACH (directory, cgroup->directories) {
        const bool v2 = !*directory->controllers;
        const int fd = v2 ? open(directory->path, O_PATH | O_CLOEXEC)
                          : open(arena_format(arena, "%s/tasks", directory->path), O_WRONLY | O_CLOEXEC);

        if (fd < 0)
            return fail_errno(err, "open cgroup %s", directory->path);
        if (v2)
            cgroup_fds->birthplace = fd;
        else
            LIST_PUSH(arena, cgroup_fds->tasks_files, fd);
    }
    return true;
}

bool cgroup_enter(const struct cgroup_fds *cgroup_fds, struct error *err)
{
    FOR_EACH (file, cgroup_fds->tasks_files)
        if (!fd_write_all(*file, "0", 1))
            return fail_errno(err, "join the cgroup");
    return true;
}

/* Removes a cgroup, and with `with_children` the child cgroups that a workload with a writable cgroupfs may
 * have made. Sets errno on failure. */
static bool remove_tree(const char *path, bool with_children)
{
    OWNED_ARENA arena = {0};
    string_list children = {0};
    struct error err;

    if (rmdir(path) == 0 || errno == ENOENT)
        return true;
    if (errno != EBUSY || !with_children)
        return false;
    if (directory_list(&arena, AT_FDCWD, path, LIST_DIRECTORIES, &children, &err))
        FOR_EACH (child, children)
            (void)remove_tree(path_resolve(&arena, path, *child), true);
    return rmdir(path) == 0 || errno == ENOENT;
}

static bool remove_directory(const struct cgroup_directory *directory, bool in_use_is_fine, struct error *err)
{
    struct backoff backoff = {.deadline_ms = clock_now_ms() + REMOVAL_TIMEOUT_MS};
    const int64_t lingering_ends = clock_now_ms() + LINGERING_MS;
    struct stat status;

    if (stat(directory->path, &status) < 0)
        return !errno_is_trouble(errno) || fail_errno(err, "stat %s", directory->path);
    if (directory->inode != 0 && status.st_ino != directory->inode)
        return true;

    /* A process that has just died keeps its cgroup busy for a moment, so EBUSY is retried. */
    while (!remove_tree(directory->path, directory->inode != 0)) {
        const int code = errno;

        if (code == EBUSY && (in_use_is_fine || directory->inode == 0) && clock_now_ms() > lingering_ends &&
            directory_is_occupied(directory->path))
            return true;
        if (code != EBUSY || !backoff_wait(&backoff)) {
            errno = code;
            return fail_errno(err, "remove cgroup %s", directory->path);
        }
    }
    return true;
}

bool cgroup_remove(const struct cgroup *cgroup, bool in_use_is_fine, struct error *err)
{
    bool removed = true;

    /* The first directory is removed last, because it holds the lock that keeps other containers out. */
    for (size_t i = cgroup->directories.count; i > 0; i--)
        removed &= remove_directory(&cgroup->directories.items[i - 1], in_use_is_fine, err);
    return removed;
}

void cgroup_remove_parents(const struct cgroup *cgroup)
{
    OWNED_ARENA arena = {0};

    FOR_EACH (directory, cgroup->directories)
        if (*directory->controllers)
            (void)rmdir(path_parent(&arena, directory->path));
}
