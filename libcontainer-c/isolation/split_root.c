/* Makes an engine's layer read-only for the workload, except for the scratch places.
 *
 * The root is split rather than mounted read-only. A hard link or a rename works only within one mount, so
 * the scratch places have to stay on the root's own mount, which therefore stays writable. Every other
 * directory is bound onto itself and made read-only. That leaves the directories above a scratch place, such
 * as / and /home, and Landlock forbids writing to those. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/landlock.h"
#include "libcontainer-c/linux/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each part of a split root costs a mount. An image with more parts than this gets one read-only mount
 * instead, and a bind for each scratch place. */
enum { MAX_SPLIT_ENTRIES = 512 };

static bool is_above_scratch_place(const struct sandbox_plan *plan, const char *path)
{
    FOR_EACH (place, plan->scratch_places)
        if (!text_is_empty(path_within(*place, path)))
            return !strings_contain(plan->scratch_places, path);
    return false;
}

/* Lists the parts: the scratch places, and every entry that lies beside one or beside a directory above one.
 * The workload cannot change the directories that are listed here, so an exec finds the parts that init
 * found, plus any that the engine has added. */
static bool list_parts(const struct setup *setup, const char *path, string_list *parts, struct error *err)
{
    OWNED_FD directory = rootfs_open_listing(setup->root, path);
    string_list names = {0};

    if (directory < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || fail_errno(err, "list %s", path);
    if (!directory_list(setup->arena, directory, ".", LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names) {
        const char *part = path_resolve(setup->arena, path, *name);

        if (!is_above_scratch_place(setup->plan, part))
            LIST_PUSH(setup->arena, *parts, part);
        else if (!list_parts(setup, part, parts, err))
            return false;
    }
    return true;
}

/* Returns -1 and sets errno on failure. */
static int open_part(const struct setup *setup, const char *part, int flags)
{
    return openat(setup->root, part + 1, O_PATH | O_NOFOLLOW | O_CLOEXEC | flags);
}

static bool lies_in_mount(const struct config *config, const char *path)
{
    FOR_EACH (mount, config->mounts)
        if (!text_is_empty(path_within(path, mount->destination)))
            return true;
    return false;
}

/* A regular file gets no bind, because podman could not replace a file that is a mount point. */
static bool bind_if_directory(struct setup *setup, const char *part, struct error *err)
{
    OWNED_FD directory = open_part(setup, part, O_DIRECTORY);

    if (directory < 0)
        return errno == ENOTDIR || fail_errno(err, "open");

    const int tree = tree_clone(directory, false, err);
    LIST_PUSH(setup->arena, setup->read_only_parts, tree);
    return tree >= 0 && tree_attach(tree, directory, err);
}

/* Only the native back end can split. A guest's kernel has no Landlock, and runsc and virtiofsd cannot run
 * under the host's Landlock, since they have to mount. */
static bool may_split(const struct sandbox_plan *plan)
{
    return plan->engine_may_write && plan->backend == BACKEND_NATIVE;
}

bool split_root_bind_parts(struct setup *setup, struct error *err)
{
    string_list parts = {0};

    if (!may_split(setup->plan) || !landlock_can_shut_writes())
        return true;

    /* The mount points are made before the split, because a directory that is made later would not become
     * read-only. */
    const char *cwd = path_clean(setup->arena, setup->process->cwd);

    FOR_EACH (mount, setup->config->mounts)
        if (!lies_in_mount(setup->config, mount->destination))
            supply_mount_point(setup, mount->destination, mount_point_kind(setup, mount));
    if (!lies_in_mount(setup->config, cwd))
        supply_mount_point(setup, cwd, NODE_DIRECTORY);
    if (!list_parts(setup, "/", &parts, err))
        return false;
    setup->splits_root = parts.count <= MAX_SPLIT_ENTRIES;
    FOR_EACH (part, parts)
        if (setup->splits_root && !strings_contain(setup->plan->scratch_places, *part) &&
            !config_mount_at(setup->config, *part) && !bind_if_directory(setup, *part, err))
            return fail_within(err, "make %s read-only", *part);
    return true;
}

/* `podman cp` joins the container's mount namespace and writes to that namespace's root, which must therefore
 * stay writable. So the namespace's root becomes a copy of the tree, taken before any part is read-only. The
 * workload's tree moves to the copy's /sys, and the workload enters it by chroot. A Landlock grant covers
 * everything beneath a directory, so /sys must not be a link into a scratch place. */
bool split_root_finish(const struct setup *setup, struct error *err)
{
    if (rootfs_has_symlink_in(setup->root, "/sys"))
        return fail(err, "/sys is a symlink in the image, and must be an ordinary folder");

    OWNED_FD point = rootfs_make(setup->root, "/sys", NODE_DIRECTORY, err);
    OWNED_FD engines = point < 0 ? -1 : tree_clone(setup->root, true, err);
    if (engines < 0 || !tree_attach(engines, point, err))
        return false;
    if (fchdir(engines) < 0 || syscall(SYS_pivot_root, ".", "sys") < 0 || fchdir(setup->root) < 0 ||
        chroot(".") < 0)
        return fail_errno(err, "set the workload's root apart from the engine's");
    FOR_EACH (tree, setup->read_only_parts)
        if (!mount_set_read_only(*tree, false, err))
            return fail_within(err, "make the root read-only");
    return true;
}

/* Landlock allows writes only in the scratch places and in mounts, whose own flags say whether they may be
 * written. An exec does not have `splits_root`, and recognises a split root by its mount being writable. */
bool split_root_restrict_writes(const struct setup *setup, struct error *err)
{
    string_list parts = {0};
    fd_list granted = {0};
    struct statvfs root;

    if (!may_split(setup->plan) || (fstatvfs(setup->root, &root) == 0 && (root.f_flag & ST_RDONLY)))
        return true;
    if (!list_parts(setup, "/", &parts, err))
        return false;
    FOR_EACH (part, parts) {
        const bool is_place = strings_contain(setup->plan->scratch_places, *part);
        OWNED_FD fd = open_part(setup, *part, is_place ? O_DIRECTORY : 0);
        bool is_mount = false;

        if (fd < 0 ? errno_is_trouble(errno) : mount_id_of(fd, &is_mount) == 0)
            return fail_errno(err, "examine %s", *part);
        if (fd >= 0 && (is_place || is_mount))
            LIST_PUSH(setup->arena, granted, fd_take(&fd));
    }
    return landlock_shut_writes(granted.items, granted.count, err);
}
