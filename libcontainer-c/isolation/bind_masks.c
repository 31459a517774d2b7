/* Masks the secrets that were found in binds. A masked file is covered with a regular file, its substitute,
 * which is either empty or a copy without the credentials. With /dev/null as the cover, `git add`, `cp -r`
 * and `tar` would fail on a device. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* The substitutes for git's logs are writable, and git appends to them. */
enum { ROOM_TO_GROW = 4 << 20 };

struct substitutes {
    const struct setup *setup;
    int tmpfs;
    unsigned count;
    uint64_t *mount_ids; /* one for each of the config's mounts */
};

/* The substitute gets the original's owner and mode, so that no more users can read it. fchown gives EINVAL
 * for an owner that the user namespace does not map. That is harmless, because the caller has checked that
 * the original could be read without owning it. */
static bool copy_content(int file, struct bytes content, const struct stat *original)
{
    return fd_write_all(file, content.data, content.length) &&
           (fchown(file, original->st_uid, original->st_gid) == 0 || errno == EINVAL) &&
           fchmod(file, original->st_mode & ACCESSPERMS) == 0 &&
           futimens(file, (const struct timespec[]){original->st_atim, original->st_mtim}) == 0;
}

static int make_substitute(struct substitutes *substitutes, const struct mask *mask, int target,
                           struct error *err)
{
    const char *name = arena_format(substitutes->setup->arena, "%u", substitutes->count++);
    struct stat original;

    if (fstat(target, &original) < 0 ||
        (S_ISDIR(original.st_mode) && mkdirat(substitutes->tmpfs, name, 0755) < 0))
        return fail_fd_errno(err, "create a substitute");

    OWNED_FD node =
        openat(substitutes->tmpfs, name,
               O_CLOEXEC | (S_ISDIR(original.st_mode) ? O_PATH : O_WRONLY | O_CREAT | O_EXCL), 0444);
    const bool has_content = mask->content.data && S_ISREG(original.st_mode) &&
                             faccessat(AT_FDCWD, fd_link(target).path, R_OK, AT_EACCESS) == 0;
    if (node < 0 || (has_content && !copy_content(node, mask->content, &original)))
        return fail_fd_errno(err, "write a substitute");
    return tree_clone(node, false, err);
}

static bool lies_in_private_directory(struct arena *arena, int tree, const char *path)
{
    struct stat status;

    for (const char *above = path_parent(arena, path); !text_equal(above, ".");
         above = path_parent(arena, above))
        if (fstatat(tree, above, &status, AT_SYMLINK_NOFOLLOW) == 0 && !(status.st_mode & S_IXOTH))
            return true;
    return fstat(tree, &status) == 0 && !(status.st_mode & S_IXOTH);
}

/* Init, as root of a user namespace, cannot enter a private directory of the host's to mask a file there. The
 * workload may still get in through one of its groups, so the entry process opens such files for init. */
void bind_masks_open_private_targets(struct setup *setup)
{
    struct error left_to_init;

    for (size_t i = 0; i < setup->config->mounts.count && setup->user_namespace >= 0; i++)
        FOR_EACH (mask, setup->config->mounts.items[i].masks)
            if (lies_in_private_directory(setup->arena, setup->trees[i], mask->path))
                LIST_PUSH(
                    setup->arena, setup->private_targets,
                    (struct private_target){mask, rootfs_open(setup->trees[i], mask->path, &left_to_init)});
}

/* The target is opened from the bind's own descriptor, because a later mount may have changed where the
 * bind's path leads. */
static bool cover(struct substitutes *substitutes, size_t bind, const struct mask *mask, struct error *err)
{
    const struct mount_attributes attributes = {.set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
                                                       MOUNT_ATTR_NOEXEC |
                                                       (mask->writable ? 0 : MOUNT_ATTR_RDONLY)};
    const struct setup *setup = substitutes->setup;
    OWNED_FD target = rootfs_open(setup->trees[bind], mask->path, err);

    FOR_EACH (private, setup->private_targets)
        if (target < 0 && err->code == EACCES && private->mask == mask)
            target = private->fd;
    if (target < 0)
        return err->code == ENOENT;

    /* If a later mount covers the mask's path, the file there belongs to that mount, which has its own masks.
     */
    const uint64_t id = mount_id_of(target, NULL);
    for (size_t i = bind + 1; i < setup->config->mounts.count; i++)
        if (id != 0 && substitutes->mount_ids[i] == id)
            return true;

    OWNED_FD tree = make_substitute(substitutes, mask, target, err);
    return tree >= 0 && check_mount_point(setup->root, target, err) &&
           mount_set_attributes(tree, attributes, false, err) && tree_attach(tree, target, err);
}

bool bind_masks_apply(const struct setup *setup, struct error *err)
{
    const mount_list mounts = setup->config->mounts;
    size_t room = 0;

    FOR_EACH (mount, mounts)
        FOR_EACH (mask, mount->masks)
            room += mask->content.length + (size_t)getpagesize();
    if (room == 0)
        return true;

    const char *size = arena_format(setup->arena, "size=%zu", room + ROOM_TO_GROW);
    OWNED_FD tmpfs = tree_create("tmpfs", "masks", with_mount_label(setup, (string_list){&size, 1, 0}), err);
    struct substitutes substitutes = {setup, tmpfs, 0,
                                      arena_alloc(setup->arena, mounts.count, sizeof(uint64_t))};

    /* Only an attached mount can be cloned from. The tmpfs goes on top of the root, where it hides nothing,
     * because every lookup here starts from a descriptor that is already open. */
    if (tmpfs < 0 || !tree_attach(tmpfs, setup->root, err))
        return fail_within(err, "prepare the masks");
    for (size_t i = 0; i < mounts.count; i++)
        substitutes.mount_ids[i] = mount_id_of(setup->trees[i], NULL);
    for (size_t i = 0; i < mounts.count; i++)
        FOR_EACH (mask, mounts.items[i].masks)
            if (!cover(&substitutes, i, mask, err))
                return fail_within(err, "mount %s: mask %s", mounts.items[i].destination, mask->path);
    return mount_detach(fd_link(tmpfs).path, err);
}

/* Makes a directory or a symlink a mount point. One that cannot be reached is gone, or lies in a directory
 * that is closed to the sandbox's root. */
static bool pin(struct arena *arena, int copy, const char *path, struct error *err)
{
    OWNED_FD parent = rootfs_open(copy, path_parent(arena, path), err);
    OWNED_FD node = parent < 0 ? -1 : openat(parent, path_leaf(path), O_PATH | O_NOFOLLOW | O_CLOEXEC);

    if (parent >= 0 && node < 0)
        fail_errno(err, "open");
    if (node < 0)
        return err->code == ENOENT || err->code == EACCES;

    OWNED_FD tree = tree_clone(node, true, err);
    return tree >= 0 && tree_attach(tree, node, err);
}

static void add_with_parents(struct arena *arena, string_list *paths, const char *path)
{
    for (; !text_equal(path, ".") && !strings_contain(*paths, path); path = path_parent(arena, path))
        LIST_PUSH(arena, *paths, path);
}

/* The workload could hide a masked file from the next container's search: by renaming a directory above it,
 * or by removing a symlink that gives it a secret's name. The kernel refuses both for a mount point
 * anywhere in the mount namespace. So these become mount points in a copy of the bind, which the bind itself
 * then covers. In the bind, they would make every rename and link across them fail with EXDEV. */
bool bind_masks_pin_directories(const struct setup *setup, const struct mount *bind, int tree, int point,
                                struct error *err)
{
    string_list paths = {0};

    if (mount_is_read_only(&bind->options))
        return true;
    FOR_EACH (mask, bind->masks) {
        add_with_parents(setup->arena, &paths, path_parent(setup->arena, mask->path));
        FOR_EACH (link, mask->links)
            add_with_parents(setup->arena, &paths, *link);
    }
    if (paths.count == 0)
        return true;

    /* Only an attached mount can be cloned. The bind waits on top of the root until the caller moves it. */
    OWNED_FD copy = tree_attach(tree, setup->root, err) ? tree_clone(tree, true, err) : -1;
    if (copy < 0 || !tree_attach(copy, point, err) || !mount_set_propagation(copy, MS_PRIVATE | MS_REC, err))
        return false;
    FOR_EACH (path, paths)
        if (!pin(setup->arena, copy, *path, err))
            return fail_within(err, "keep %s, which leads to a masked file, in its place", *path);
    return true;
}
