/* Prepares the layer that the workload's writes to its root go into. That is either the layer that an engine
 * made for the container, or an overlay with the rootfs below and the scratch tmpfs above. With the overlay,
 * even mount points are made in the tmpfs, so the rootfs is never written. A lasting sandbox has its own
 * layer on disk in the place of the tmpfs. */
#include "libcontainer-c/storage/layers.h"

#include "base/fd.h"
#include "base/path.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static const char *tmpfs_limit(struct arena *arena, const char *option, uint64_t limit)
{
    return arena_format(arena, "%s=%" PRIu64, option, limit == NO_LIMIT ? 0 : limit);
}

/* overlayfs accepts only layers that are attached somewhere. The tmpfs goes on top of the rootfs, where the
 * overlay will cover it. */
static bool make_scratch(struct setup *setup, struct error *err)
{
    const char *data[] = {
        "mode=700",
        tmpfs_limit(setup->arena, "size", setup->plan->limits[LIMIT_SCRATCH]),
        tmpfs_limit(setup->arena, "nr_inodes", setup->plan->limits[LIMIT_SCRATCH_FILES]),
    };

    setup->scratch = tree_create("tmpfs", "scratch", (string_list){data, COUNT_OF(data), 0}, err);
    if (setup->scratch < 0 || !tree_attach(setup->scratch, AT_FDCWD, err))
        return false;

    /* Scratch and the file size limit are equally large. With one page taken, a growing file gets ENOSPC
     * before the limit would kill the writer with SIGXFSZ. */
    OWNED_FD reserve = openat(setup->scratch, "reserve", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return (reserve >= 0 && fd_write_all(reserve, "", 1)) || fail_errno(err, "write to scratch");
}

static bool shift_rootfs_owners(const struct setup *setup, struct error *err)
{
    OWNED_FD tree = tree_clone(AT_FDCWD, false, err);

    return tree >= 0 && shift_owners(setup, tree, err) && tree_attach(tree, AT_FDCWD, err) &&
           (fchdir(tree) == 0 || fail_errno(err, "enter the rootfs"));
}

/* A scratch place that the rootfs lacks is bound straight from the tmpfs, so that it behaves as an ordinary
 * file system. An engine's container always uses the overlay, because only that has its security label. */
static bool clone_if_new(struct setup *setup, const char *place, struct error *err)
{
    OWNED_FD rootfs = open(".", O_PATH | O_CLOEXEC);
    int tree = -1;

    if (rootfs < 0)
        return fail_errno(err, "open the rootfs");

    OWNED_FD below = rootfs_open(rootfs, place, err);
    if (below < 0 && errno_is_trouble(err->code))
        return false;
    if (below < 0 && err->code == ENOENT && setup->plan->has_reaper && setup->config->root.readonly &&
        setup->plan->image.layers.count == 0) {
        OWNED_FD above = rootfs_open(setup->scratch, arena_format(setup->arena, "upper%s", place), err);

        tree = above < 0 ? -1 : tree_clone(above, false, err);
        if (tree < 0 || !mount_set_attributes(tree, NO_PRIVILEGED_FILES, false, err))
            return false;
    }
    LIST_PUSH(setup->arena, setup->place_trees, tree);
    return true;
}

/* The layer is ID-mapped, so that its files' owners do not depend on the range that this sandbox happens to
 * have. That takes a rootfs that is mapped too, since a file could not be copied up with an owner from
 * outside the range. Returns a descriptor or -1. */
static int attach_own_layer(const struct setup *setup, const struct stat *rootfs, struct error *err)
{
    const uint32_t offset = setup->plan->unique_ids ? setup->launch->ids.uids.items[0].host_id : 0;
    OWNED_FD directory = open(setup->launch->own_layer, O_PATH | O_DIRECTORY | O_CLOEXEC);
    OWNED_FD tree = directory < 0 ? fail_fd_errno(err, "open it") : tree_clone(directory, false, err);
    struct stat top;

    if (tree < 0 || (offset > 0 && rootfs->st_uid >= offset && !shift_owners(setup, tree, err)) ||
        !attach_layer(tree, setup->scratch, "layer", err) || !read_top_owner(setup, tree, &top, err))
        return -1;

    const char *note = arena_format(setup->arena, "%u\n", offset);
    return top.st_uid >= offset || file_replace(tree, "id-offset", note, strlen(note), 0600, err)
               ? fd_take(&tree)
               : -1;
}

static bool lay_over_rootfs(struct setup *setup, int directory, const struct stat *rootfs, struct error *err)
{
    const struct image_plan *image = &setup->plan->image;
    const struct upper_place place = {directory, "upper", "work"};
    const bool has_bottom = image->layers.count > 0 && !image->stands_alone;
    OWNED_FD bottom = has_bottom ? open(".", O_PATH | O_CLOEXEC) : -1;

    if (has_bottom && bottom < 0)
        return fail_errno(err, "open the rootfs");
    setup->root = image->layers.count > 0 ? create_image_overlay(setup, "", bottom, &place, rootfs, err)
                                          : create_writable_overlay(setup, ".", place, rootfs, err);
    return setup->root >= 0 && mount_set_attributes(setup->root, ROOT_ATTRIBUTES(setup->plan), false, err);
}

static bool supply_names(const struct setup *setup, struct error *err)
{
    return !setup->plan->image.is_foreign || (access_files_as_sandbox_root(setup, err) &&
                                              names_supply(setup, err) && access_files_as_before(setup, err));
}

static bool build_in_memory(struct setup *setup, const struct stat *rootfs, struct error *err)
{
    if (!lay_over_rootfs(setup, setup->scratch, rootfs, err))
        return fail_within(err, "lay scratch over the rootfs");
    FOR_EACH (place, setup->plan->scratch_places)
        if (!scratch_place_prepare(setup, *place, err) || !clone_if_new(setup, *place, err))
            return fail_within(err, "scratch");
    return supply_names(setup, err) && host_trees_overlay(setup, -1, err);
}

/* A snapshot's directories keep the owners and modes that its sandbox gave them. */
static bool is_kept(const struct setup *setup, const char *place)
{
    const struct image_plan *image = &setup->plan->image;
    OWNED_FD directory = image->store && !image->is_foreign ? rootfs_open_listing(setup->root, place) : -1;

    return directory >= 0;
}

/* The host's trees come before any lookup in the root, because they add directories to its upper layer behind
 * the overlay's back. */
static bool build_on_disk(struct setup *setup, const struct stat *rootfs, struct error *err)
{
    OWNED_FD layer = attach_own_layer(setup, rootfs, err);

    if (layer < 0 || !access_files_as_sandbox_root(setup, err))
        return fail_within(err, "the sandbox's layer %s", setup->launch->own_layer);
    if (!lay_over_rootfs(setup, layer, rootfs, err))
        return fail_within(
            err,
            "%s cannot hold an overlay's upper layer (it must be on a local file system such as "
            "ext4, XFS or btrfs, and not on an overlay)",
            path_parent(setup->arena, setup->launch->own_layer));
    if (!access_files_as_before(setup, err) || !host_trees_overlay(setup, layer, err) ||
        !supply_names(setup, err) || !access_files_as_sandbox_root(setup, err))
        return false;
    FOR_EACH (place, setup->plan->scratch_places)
        if (!is_kept(setup, *place) && !scratch_place_prepare(setup, *place, err))
            return fail_within(err, "scratch");
    return users_supply(setup, err) && access_files_as_before(setup, err);
}

bool layered_root_build(struct setup *setup, struct error *err)
{
    struct stat rootfs;
    uint32_t root_uid = 0;

    if ((setup->plan->unique_ids && !shift_rootfs_owners(setup, err)) ||
        !read_top_owner(setup, AT_FDCWD, &rootfs, err))
        return false;
    if (!make_scratch(setup, err))
        return fail_within(err, "lay scratch over the rootfs");
    if (setup->plan->image.layers.count > 0 && !attach_image(setup, err))
        return fail_within(err, "mount the image");

    /* The empty rootfs may lie on a file system that could not be ID-mapped. */
    if (setup->plan->image.stands_alone && setup->plan->unique_ids)
        rootfs.st_uid = rootfs.st_gid = setup->launch->ids.uids.items[0].host_id;
    if (!(setup->plan->lasting ? build_on_disk : build_in_memory)(setup, &rootfs, err))
        return false;
    if (setup->privileged && id_on_host(setup->launch->ids.uids, 0, &root_uid) && root_uid != rootfs.st_uid) {
        /* Root of a user namespace cannot write to directories of users that the namespace does not map. Init
         * would fail to make the mount points there, so the entry process makes them. */
        if (setup->plan->backend != BACKEND_NATIVE) {
            supply_mount_point(setup, "/proc", NODE_DIRECTORY);
            supply_mount_point(setup, "/sys", NODE_DIRECTORY);
        }
        FOR_EACH (mount, setup->config->mounts)
            supply_mount_point(setup, mount->destination, mount_point_kind(setup, mount));
    }
    return true;
}

/* The clone is private, because Docker mounts a container's volumes on its own mount of the layer in order to
 * copy files, and those mounts must not propagate into the sandbox. */
bool engine_layer_clone(struct setup *setup, struct error *err)
{
    setup->root = tree_clone(AT_FDCWD, false, err);
    return (setup->root >= 0 && mount_set_attributes(setup->root, ROOT_ATTRIBUTES(setup->plan), false, err) &&
            mount_set_propagation(setup->root, MS_PRIVATE, err) &&
            (!setup->plan->unique_ids ||
             mount_set_id_mapping(setup->root, setup->user_namespace, false, err))) ||
           fail_within(err, "mount the engine's layer");
}
