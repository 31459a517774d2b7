/* Applies the config's masked and read-only paths. A path that does not exist in the container is skipped. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <sys/sysmacros.h>

/* What masked files and directories are covered with. Each cover is found or made when it is first needed. */
struct covers {
    int root;
    int null;
    int empty_directory;
};

static bool cover_directory(struct covers *covers, int target, struct error *err)
{
    if (covers->empty_directory >= 0) {
        OWNED_FD tree = tree_clone(covers->empty_directory, false, err);

        return tree >= 0 && tree_attach(tree, target, err);
    }
    covers->empty_directory = tree_create("tmpfs", "tmpfs", (string_list){(const char *[]){"ro"}, 1, 0}, err);
    return covers->empty_directory >= 0 && mount_set_read_only(covers->empty_directory, false, err) &&
           tree_attach(covers->empty_directory, target, err);
}

/* A hostile image could make /dev/null a link to any file, which the mask would then bind in writable. */
static bool cover_file(struct covers *covers, int target, struct error *err)
{
    struct stat status;

    if (covers->null < 0) {
        covers->null = rootfs_open(covers->root, "/dev/null", err);
        if (covers->null < 0 || fstat(covers->null, &status) < 0 || !S_ISCHR(status.st_mode) ||
            status.st_rdev != makedev(1, 3))
            return fail(err, "the container's /dev/null is not the null device");
    }

    OWNED_FD tree = tree_clone(covers->null, false, err);
    return tree >= 0 && tree_attach(tree, target, err);
}

static bool mask(struct covers *covers, const char *path, struct error *err)
{
    OWNED_FD target = rootfs_open(covers->root, path, err);
    struct stat status;

    if (target < 0)
        return err->code == ENOENT || fail_within(err, "mask %s", path);
    if (fstat(target, &status) < 0)
        return fail_errno(err, "mask %s", path);
    return (check_mount_point(covers->root, target, err) &&
            (S_ISDIR(status.st_mode) ? cover_directory : cover_file)(covers, target, err)) ||
           fail_within(err, "mask %s", path);
}

static bool make_read_only(int root, const char *path, struct error *err)
{
    OWNED_FD target = rootfs_open(root, path, err);

    if (target < 0)
        return err->code == ENOENT;
    if (!check_mount_point(root, target, err))
        return err->code == 0 && mount_set_read_only(root, false, err);

    OWNED_FD tree = tree_clone(target, true, err);
    return tree >= 0 && mount_set_read_only(tree, false, err) && tree_attach(tree, target, err);
}

bool masks_apply(const struct setup *setup, int blank, struct error *err)
{
    struct covers covers = {.root = setup->root, .null = blank, .empty_directory = -1};

    if (!bind_masks_apply(setup, err))
        return false;
    FOR_EACH (path, setup->config->readonly_paths)
        if (!make_read_only(setup->root, *path, err))
            return fail_within(err, "make %s read-only", *path);
    FOR_EACH (path, setup->config->masked_paths)
        if (!mask(&covers, *path, err))
            return false;
    return true;
}
