/* Works out the paths of a cgroup's directories. */
#include "libcontainer-c/linux/cgroup_files.h"

#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* If statfs fails for a passing reason, the hierarchy is assumed to be mounted, so that its limits are never
 * skipped silently. If the assumption is wrong, the cgroup's files are missing and the start fails. */
static bool is_mounted(const char *path, long magic)
{
    struct statfs status;

    return statfs(path, &status) == 0 ? status.f_type == magic : errno_is_trouble(errno);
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

/* Inside a container without a cgroup namespace, /proc/self/cgroup shows the host's full path, but only its
 * tail is mounted. Leading components are dropped until the path exists. */
static const char *own_path_in(struct arena *arena, const char *mount, const char *own)
{
    while (strlen(own) > 1 && access(arena_format(arena, "%s%s", mount, own), F_OK) < 0)
        own = strchrnul(own + 1, '/');
    return own;
}

static const char *place_in(struct arena *arena, const char *mount, const char *own, const char *path,
                            bool pure_v2)
{
    const char *base = path[0] == '/' ? "" : own_path_in(arena, mount, own);

    /* On v2 the caller's cgroup holds processes, so it cannot enable controllers for children. A relative
     * path is taken from its parent. */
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
            LIST_PUSH(arena, cgroup->directories,
                      (struct cgroup_directory){controllers, mount,
                                                place_in(arena, mount, line, path, pure_v2), 0});
    }
    return cgroup->directories.count > 0 || fail(err, "no cgroup hierarchy is mounted at " CGROUP_ROOT);
}

bool cgroup_step_down(const char *path, const char *child, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *directory = arena_format(&arena, CGROUP_ROOT "%s/%s", path, child);

    return !is_mounted(CGROUP_ROOT, CGROUP2_SUPER_MAGIC) ||
           (directory_make(directory, 0755, err) &&
            file_set(AT_FDCWD, path_resolve(&arena, directory, "cgroup.procs"), "0", err));
}

static bool descend_in(struct arena *arena, struct cgroup_directory *directory, const char *top,
                       const char *below, struct error *err)
{
    directory->path = path_clean(arena, arena_format(arena, "%s/%s", top, below));
    return path_within(directory->path, top) || fail(err, "%s is not a sub cgroup path", below);
}

bool cgroup_descend(struct arena *arena, struct cgroup *cgroup, string_list places, struct error *err)
{
    const struct cgroup top = *cgroup;

    LIST_DETACH(arena, cgroup->directories);
    FOR_EACH (place, places) {
        char *below = arena_strdup(arena, *place);
        char *controllers = strchr(below, ':') ? strsep(&below, ":") : NULL;

        for (size_t i = 0; i < top.directories.count && !controllers; i++)
            if (!descend_in(arena, &cgroup->directories.items[i], top.directories.items[i].path, below, err))
                return false;
        for (const char *controller; (controller = strsep(&controllers, ","));) {
            const struct cgroup_directory *directory =
                cgroup_is_v2(&top) ? NULL : cgroup_directory_of(&top, controller);

            if (!directory)
                return fail(err, "unknown controller %s in --cgroup", controller);
            if (!descend_in(arena, &cgroup->directories.items[directory - top.directories.items],
                            directory->path, below, err))
                return false;
        }
    }
    return true;
}

/* Returns the cgroup directory of a process (a pid, or "self") on a pure v2 host, or NULL on failure. */
static const char *v2_directory_of(struct arena *arena, const char *process, struct error *err)
{
    struct bytes text;

    if (!file_read(arena, AT_FDCWD, arena_format(arena, "/proc/%s/cgroup", process), 1 << 20, &text, err))
        return NULL;

    const char *line = strstr(text.data, "0::/");
    return path_clean(arena, arena_format(arena, CGROUP_ROOT "%.*s", line ? (int)strcspn(line + 3, "\n") : 0,
                                          line ? line + 3 : ""));
}

/* cgroup_locate puts a container's cgroup beside the caller's, which for a unit's main process is outside the
 * unit. systemd marks a unit that has Delegate= with this attribute. If other processes shared the cgroup, it
 * could hand no controllers down. */
bool cgroup_use_delegated(const char *child, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct bytes members;

    if (!is_mounted(CGROUP_ROOT, CGROUP2_SUPER_MAGIC))
        return true;

    const char *own = v2_directory_of(&arena, "self", err);
    if (!own)
        return false;
    if (getxattr(own, "trusted.delegate", NULL, 0) < 0)
        return !errno_is_trouble(errno) || fail_errno(err, "look at %s", own);
    return file_read(&arena, AT_FDCWD, path_resolve(&arena, own, "cgroup.procs"), 1 << 20, &members, err) &&
           (!text_equal(members.data, arena_format(&arena, "%d\n", getpid())) ||
            cgroup_step_down(own + strlen(CGROUP_ROOT), child, err));
}

bool cgroup_follow(struct arena *arena, struct cgroup *cgroup, pid_t pid, struct error *err)
{
    struct bytes handed_down;

    if (!cgroup_is_v2(cgroup) || !cgroup_read(arena, cgroup, "cgroup.subtree_control", &handed_down, err) ||
        handed_down.length <= 1)
        return true;

    const char *found = v2_directory_of(arena, arena_format(arena, "%d", pid), err);
    LIST_DETACH(arena, cgroup->directories);
    if (found && path_within(found, cgroup->directories.items[0].path))
        cgroup->directories.items[0].path = found;
    return found != NULL;
}

bool cgroup_check_enterable(const struct cgroup *cgroup, struct error *err)
{
    OWNED_ARENA arena = {0};

    if (!cgroup_is_v2(cgroup))
        return true;

    const char *common = v2_directory_of(&arena, "self", err);
    while (common && !path_within(cgroup->directories.items[0].path, common))
        common = path_parent(&arena, common);
    return common &&
           (faccessat(AT_FDCWD, path_resolve(&arena, common, "cgroup.procs"), W_OK, AT_EACCESS) == 0 ||
            fail_errno(err, "move a process across %s", common));
}
