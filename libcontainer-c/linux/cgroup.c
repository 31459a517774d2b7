/* Finding, making, entering and removing a cgroup. */
#include "libcontainer-c/linux/cgroup_files.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <unistd.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

enum { REMOVAL_PATIENCE_MS = 5000 };

static const struct shape folder_shape = {
    OBJECT_OF(struct cgroup_folder,
              MEMBER(struct cgroup_folder, "controllers", controllers, &shape_string, REQUIRED),
              MEMBER(struct cgroup_folder, "mount", mount, &shape_string, REQUIRED),
              MEMBER(struct cgroup_folder, "path", path, &shape_string, REQUIRED),
              MEMBER(struct cgroup_folder, "inode", inode, &shape_u64, OPTIONAL)),
};

const struct shape cgroup_shape = {CODEC(list, struct cgroup), .item = &folder_shape};

static bool is_mounted(const char *path, long magic)
{
    struct statfs status;

    return statfs(path, &status) == 0 && status.f_type == magic;
}

/* Hierarchies are where systemd and every engine expect them, so the mount table need not be read. */
static const char *find_mount(struct arena *arena, const char *controllers, bool pure_v2)
{
    if (pure_v2)
        return *controllers ? NULL : CGROUP_ROOT;
    if (!*controllers)
        return is_mounted(CGROUP_ROOT "/unified", CGROUP2_SUPER_MAGIC) ? CGROUP_ROOT "/unified" : NULL;

    const char *name = text_starts_with(controllers, "name=") ? controllers + strlen("name=") : controllers;
    const char *whole = arena_format(arena, CGROUP_ROOT "/%s", name);
    const char *first = arena_format(arena, CGROUP_ROOT "/%.*s", (int)strcspn(name, ","), name);
    return is_mounted(whole, CGROUP_SUPER_MAGIC)   ? whole
           : is_mounted(first, CGROUP_SUPER_MAGIC) ? first
                                                   : NULL;
}

/* Inside a container without a cgroup namespace, the mount starts part of the way down our own path. */
static const char *own_path_in(struct arena *arena, const char *mount, const char *own)
{
    while (*own && access(arena_format(arena, "%s%s", mount, own), F_OK) < 0)
        own = strchrnul(own + 1, '/');
    return own;
}

static const char *place_in(struct arena *arena, const char *mount, const char *own, const char *path,
                            bool pure_v2)
{
    const char *base = path[0] == '/' ? "" : own_path_in(arena, mount, own);

    /* In v2 a cgroup that holds processes, as ours does, cannot hand controllers to its children. */
    if (pure_v2)
        base = path_clean(arena, arena_format(arena, "%s/..", base));
    return path_clean(
        arena, arena_format(arena, "%s/%s/%s", mount, path_clean(arena, base), path_clean(arena, path)));
}

bool cgroup_locate(struct arena *arena, const char *path, struct cgroup *cgroup, struct error *err)
{
    const bool pure_v2 = is_mounted(CGROUP_ROOT, CGROUP2_SUPER_MAGIC);
    struct bytes text;

    *cgroup = (struct cgroup){0};
    if (text_equal(path_clean(arena, path), "/"))
        return fail(err, "linux.cgroupsPath: \"%s\" is not a cgroup of the container's own", path);
    if (!file_read(arena, AT_FDCWD, "/proc/self/cgroup", 1 << 20, &text, err))
        return false;
    for (char *line; (line = strsep(&text.data, "\n"));) {
        strsep(&line, ":");

        const char *controllers = strsep(&line, ":");
        const char *mount = line ? find_mount(arena, controllers, pure_v2) : NULL;
        if (mount)
            LIST_PUSH(
                arena, cgroup->folders,
                (struct cgroup_folder){controllers, mount, place_in(arena, mount, line, path, pure_v2), 0});
    }
    return cgroup->folders.count > 0 || fail(err, "no cgroup hierarchy is mounted at " CGROUP_ROOT);
}

static bool folder_is_occupied(const char *path)
{
    OWNED_ARENA arena = {0};
    OWNED_FD members = open(arena_format(&arena, "%s/cgroup.procs", path), O_RDONLY | O_CLOEXEC);
    struct stat status;
    char first = 0;

    if (members < 0)
        return false;

    /* A folder has two links, and one more for each child. */
    return read(members, &first, 1) != 0 || stat(path, &status) < 0 || status.st_nlink > 2;
}

bool cgroup_is_occupied(const struct cgroup *cgroup)
{
    FOR_EACH (folder, cgroup->folders)
        if (folder_is_occupied(folder->path))
            return true;
    return false;
}

static bool make_folder(const struct cgroup *cgroup, const struct cgroup_folder *folder, struct error *err)
{
    if (!folder_make(folder->path, 0755, err))
        return false;
    if (cgroup_is_v2(cgroup))
        return cgroup_v2_enable_controllers(folder, err);
    return folder != cgroup_folder_of(cgroup, "cpuset") || cgroup_v1_inherit_cpuset(folder->path, err);
}

/* Two containers that are created at once with one path would both find it empty. */
static int claim(const char *path, struct error *err)
{
    if (!folder_make(path, 0755, err))
        return -1;

    OWNED_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        fail_errno(err, "open %s", path);
    else if (!fd_lock(fd, LOCK_EX | LOCK_NB) || folder_is_occupied(path))
        fail(err, "container's cgroup is not empty: %s", path);
    else
        return fd_take(&fd);
    return -1;
}

int cgroup_create(struct cgroup *cgroup, struct error *err)
{
    OWNED_FD claimed = claim(cgroup->folders.items[0].path, err);

    if (claimed < 0)
        return -1;
    FOR_EACH (folder, cgroup->folders) {
        struct stat status;

        if (!make_folder(cgroup, folder, err))
            return -1;
        if (stat(folder->path, &status) < 0) {
            fail_errno(err, "stat %s", folder->path);
            return -1;
        }
        folder->inode = status.st_ino;
    }
    return fd_take(&claimed);
}

bool cgroup_limit(const struct cgroup *cgroup, const struct resources *resources, struct error *err)
{
    if (resources->pids.set && resources->pids.value >= 0 &&
        !cgroup_write(cgroup, "pids.max", err, "%" PRId64, resources->pids.value))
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

bool cgroup_open_door(struct arena *arena, const struct cgroup *cgroup, struct cgroup_door *door,
                      struct error *err)
{
    *door = (struct cgroup_door){.birthplace = -1};
    FOR_EACH (folder, cgroup->folders) {
        const bool v2 = !*folder->controllers;
        const int fd = v2 ? open(folder->path, O_PATH | O_CLOEXEC)
                          : open(arena_format(arena, "%s/tasks", folder->path), O_WRONLY | O_CLOEXEC);

        if (fd < 0)
            return fail_errno(err, "open cgroup %s", folder->path);
        if (v2)
            door->birthplace = fd;
        else
            LIST_PUSH(arena, door->tasks_files, fd);
    }
    return true;
}

bool cgroup_enter(const struct cgroup_door *door, struct error *err)
{
    FOR_EACH (file, door->tasks_files)
        if (!fd_write_all(*file, "0", 1))
            return fail_errno(err, "join the cgroup");
    return true;
}

/* A workload with a writable cgroupfs may have made children. Leaves the cause of a failure in errno. */
static bool remove_tree(const char *path, bool with_children)
{
    OWNED_ARENA arena = {0};
    string_list children = {0};
    struct error err;

    if (rmdir(path) == 0 || errno == ENOENT)
        return true;
    if (errno != EBUSY || !with_children)
        return false;
    if (folder_list(&arena, AT_FDCWD, path, LIST_FOLDERS, &children, &err))
        FOR_EACH (child, children)
            (void)remove_tree(path_resolve(&arena, path, *child), true);
    return rmdir(path) == 0 || errno == ENOENT;
}

static bool remove_folder(const struct cgroup_folder *folder, bool in_use_is_fine, struct error *err)
{
    struct backoff backoff = {.deadline_ms = clock_now_ms() + REMOVAL_PATIENCE_MS};
    struct stat status;

    if (stat(folder->path, &status) < 0 || (folder->inode != 0 && status.st_ino != folder->inode))
        return true;

    /* A process that has just died holds on to its cgroup for a moment. */
    while (!remove_tree(folder->path, folder->inode != 0)) {
        const int code = errno;

        if (code == EBUSY && (in_use_is_fine || folder->inode == 0) && folder_is_occupied(folder->path))
            return true;
        if (code != EBUSY || !backoff_wait(&backoff)) {
            errno = code;
            return fail_errno(err, "remove cgroup %s", folder->path);
        }
    }
    return true;
}

bool cgroup_remove(const struct cgroup *cgroup, bool in_use_is_fine, struct error *err)
{
    bool removed = true;

    /* The first folder goes last, because it carries the claim. */
    for (size_t i = cgroup->folders.count; i > 0; i--)
        removed &= remove_folder(&cgroup->folders.items[i - 1], in_use_is_fine, err);
    return removed;
}
