/* A root that is the engine's own layer, so that the engine and the workload see the same files.
 *
 * If the profile makes it read-only, the root is split rather than mounted read-only. A hard link or a rename
 * works only within one mount, so the scratch places have to stay on the root's own, which so stays writable.
 * Every other directory is bound onto itself and made read-only. That leaves the directories above a scratch
 * place, such as / and /home, and Landlock shuts those. */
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

/* Each costs a mount. An image with more gets one read-only mount, and a bind for each scratch place. */
enum { MAX_SPLIT_ENTRIES = 512 };

/* Private, since Docker mounts a container's volumes on its own mount of the layer to copy files. */
bool engine_layer_clone(struct setup *setup, struct error *err)
{
    setup->root = tree_clone(AT_FDCWD, false, err);
    return (setup->root >= 0 && mount_set_attributes(setup->root, NO_PRIVILEGED_FILES, false, err) &&
            mount_set_propagation(setup->root, MS_PRIVATE, err) &&
            (!setup->plan->unique_ids ||
             mount_set_id_mapping(setup->root, setup->user_namespace, false, err))) ||
           fail_within(err, "mount the engine's layer");
}

static bool is_above_scratch_place(const struct sandbox_plan *plan, const char *path)
{
    FOR_EACH (place, plan->scratch_places)
        if (!text_is_empty(path_within(*place, path)))
            return !strings_contain(plan->scratch_places, path);
    return false;
}

/* The paths of the scratch places and of all that lies beside them, or beside a directory above them. The
 * workload cannot change these directories, so an exec finds what init found and what the engine has added.
 */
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

/* Failure is -1, with errno set. */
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

/* A directory that was made for a mount after the split would be left out of it. */
static void make_mount_points(const struct setup *setup)
{
    const char *cwd = path_clean(setup->arena, setup->process->cwd);

    FOR_EACH (mount, setup->config->mounts)
        if (!lies_in_mount(setup->config, mount->destination))
            supply_mount_point(setup, mount->destination, mount_point_kind(setup, mount));
    if (!lies_in_mount(setup->config, cwd))
        supply_mount_point(setup, cwd, NODE_DIRECTORY);
}

/* A file gets no bind, or podman could not replace it. */
static bool bind_if_directory(struct setup *setup, const char *part, struct error *err)
{
    OWNED_FD directory = open_part(setup, part, O_DIRECTORY);

    if (directory < 0)
        return errno == ENOTDIR || fail_errno(err, "open");

    const int tree = tree_clone(directory, false, err);
    LIST_PUSH(setup->arena, setup->shut_parts, tree);
    return tree >= 0 && tree_attach(tree, directory, err);
}

/* A guest's kernel has no Landlock, and runsc and virtiofsd cannot run under the host's, since they mount. */
static bool may_split(const struct sandbox_plan *plan)
{
    return plan->engine_may_write && plan->backend == BACKEND_NATIVE;
}

bool engine_layer_split(struct setup *setup, struct error *err)
{
    string_list parts = {0};

    if (!may_split(setup->plan) || !landlock_can_shut_writes())
        return true;
    make_mount_points(setup);
    if (!list_parts(setup, "/", &parts, err))
        return false;
    setup->splits_root = parts.count <= MAX_SPLIT_ENTRIES;
    FOR_EACH (part, parts)
        if (setup->splits_root && !strings_contain(setup->plan->scratch_places, *part) &&
            !config_mount_at(setup->config, *part) && !bind_if_directory(setup, *part, err))
            return fail_within(err, "make %s read-only", *part);
    return true;
}

/* podman copies files by joining the mount namespace, and so writes to the namespace's root. That is to be a
 * copy of the tree in which no part is read-only yet. The workload's tree moves to the copy's /sys and
 * becomes the root of its processes alone. Landlock's grants reach down from a directory, so /sys must not
 * lead into a scratch place. */
bool engine_layer_shut_parts(const struct setup *setup, struct error *err)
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
    FOR_EACH (tree, setup->shut_parts)
        if (!mount_set_read_only(*tree, false, err))
            return fail_within(err, "make the root read-only");
    return true;
}

/* A mount is granted as a whole, since its own flags say whether it may be written. An exec knows a split
 * root by its being writable. */
bool engine_layer_shut_writes(const struct setup *setup, struct error *err)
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
