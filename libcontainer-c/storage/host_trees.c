/* Shows a directory of the host's through overlays, either to hide files in it or to let the workload write.
 *
 * A file is hidden by a whiteout, which applies to its name. A mount on top of the file would vanish as soon
 * as the host replaced the file, which is how secrets are rotated.
 *
 * To write, the sandbox's user 0 must own the tree, so the tree's owners are ID-mapped. That alone would
 * expose every file that only the host's root may read. But an overlay reads its layers as the user who
 * created it, so the tree is first put into a read-only overlay that the user nobody creates, and the
 * writable overlay is laid over that one. */
#include "libcontainer-c/storage/layers.h"

#include "base/fd.h"
#include "base/path.h"
#include "libcontainer-c/linux/mount.h"

#include <fcntl.h>
#include <unistd.h>

enum { NOBODY = 65534 };

/* The directories that are made above the whiteout take the place of the host's in the overlay, so they get
 * the owner of the tree's top directory. */
static bool add_whiteout(struct arena *arena, int layer, const char *path, const struct stat *top,
                         struct error *err)
{
    OWNED_FD parent = rootfs_make(layer, path_parent(arena, path), NODE_DIRECTORY, err);

    if (parent < 0)
        return false;
    if (mknodat(parent, path_leaf(path), S_IFCHR, 0) < 0)
        return fail_errno(err, "hide %s", path);
    for (const char *above = path_parent(arena, path); above[1]; above = path_parent(arena, above))
        if (fchownat(layer, above + 1, top->st_uid, top->st_gid, 0) < 0)
            return fail_errno(err, "hide %s", path);
    return true;
}

static int create_public_view(const struct setup *setup, int whiteouts, int tree, struct error *err)
{
    const char *data[] = {
        arena_format(setup->arena, "lowerdir=%s:%s", fd_link(whiteouts).path, fd_link(tree).path),
        setup->rootless ? "userxattr" : "redirect_dir=nofollow",
    };
    const string_list options = with_mount_label(setup, (string_list){data, COUNT_OF(data), 0});

    if (setup->rootless)
        return tree_create("overlay", "runcage", options, err);

    OWNED_FD view = access_files_as(NOBODY, err) ? tree_create("overlay", "runcage", options, err) : -1;
    return access_files_as(0, err) ? fd_take(&view) : -1;
}

/* A snapshot's layers hold what was written to the tree at the tree's own path. */
static int overlay_view(const struct setup *setup, const struct mount *mount, int view,
                        const struct upper_place *place, const struct stat *top, struct error *err)
{
    return setup->plan->image.layers.count > 0
               ? create_image_overlay(setup, mount->destination, view, place, top, err)
               : create_writable_overlay(setup, fd_link(view).path, *place, top, err);
}

/* The tree's upper layer is the directory of the same path in the root's, where the tree covers it. So one
 * directory holds everything that the sandbox has written. */
static int overlay_in_own_layer(const struct setup *setup, const struct mount *mount, int view, int own_layer,
                                struct stat top, struct error *err)
{
    const char *upper = arena_format(setup->arena, "upper%s", mount->destination);
    const struct upper_place place = {own_layer, upper, arena_format(setup->arena, "work-%zu", mount->fact)};
    const struct id_mapping *range = setup->launch->ids.uids.items;

    /* The tree's file system could not be ID-mapped, and the layer cannot hold its owner. */
    if (top.st_uid < range->host_id)
        top.st_uid = top.st_gid = range->host_id;
    if (!access_files_as_sandbox_root(setup, err))
        return -1;

    OWNED_FD parent = rootfs_make(own_layer, path_parent(setup->arena, upper), NODE_DIRECTORY, err);
    OWNED_FD overlay = parent < 0 ? -1 : overlay_view(setup, mount, view, &place, &top, err);
    return overlay >= 0 && access_files_as_before(setup, err) ? fd_take(&overlay) : -1;
}

static bool overlay_tree(const struct setup *setup, const struct mount *mount, int own_layer, int *tree,
                         struct error *err)
{
    const bool writable = !mount_is_read_only(&mount->options);
    const char *name = arena_format(setup->arena, "tree-%zu", mount->fact);
    OWNED_FD directory = rootfs_make(setup->scratch, name, NODE_DIRECTORY, err);
    OWNED_FD hosts = fd_take(tree);
    struct stat top;

    if (directory < 0 || (writable && !shift_owners(setup, hosts, err)) ||
        !attach_layer(hosts, directory, "host", err) || !read_top_owner(setup, hosts, &top, err))
        return false;

    OWNED_FD whiteouts = make_layer(directory, "whiteouts", &top);
    if (whiteouts < 0)
        return fail_errno(err, "make a folder in scratch");
    FOR_EACH (path, mount->whiteouts)
        if (!add_whiteout(setup->arena, whiteouts, *path, &top, err))
            return false;

    OWNED_FD view = create_public_view(setup, whiteouts, hosts, err);
    const bool is_covered = writable || setup->plan->image.layers.count > 0;
    if (view < 0 || (is_covered && !attach_layer(view, directory, "public", err)))
        return false;
    if (!is_covered)
        *tree = fd_take(&view);
    else if (!writable)
        *tree = create_image_overlay(setup, mount->destination, view, NULL, &top, err);
    else if (own_layer >= 0)
        *tree = overlay_in_own_layer(setup, mount, view, own_layer, top, err);
    else
        *tree =
            overlay_view(setup, mount, view, &(struct upper_place){directory, "upper", "work"}, &top, err);
    return *tree >= 0;
}

bool host_trees_overlay(const struct setup *setup, int own_layer, struct error *err)
{
    FOR_EACH (mount, setup->config->mounts)
        if (mount->overlaid &&
            !overlay_tree(setup, mount, own_layer, &setup->trees[mount - setup->config->mounts.items], err))
            return fail_within(err, "lay an overlay over the host's %s", mount->source);
    return true;
}
