/* A root that is not an engine's own layer: an overlay with the rootfs below and the scratch tmpfs above.
 * Mount points go into the overlay, so the rootfs is never written. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static const char *tmpfs_limit(struct arena *arena, const char *option, uint64_t limit)
{
    return arena_format(arena, "%s=%" PRIu64, option, limit == NO_LIMIT ? 0 : limit);
}

/* The overlay wants its layers attached somewhere. On top of the rootfs, nothing will see this one. */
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

    /* With a page in use, a growing file meets "no space left" before the file size limit's SIGXFSZ. */
    OWNED_FD reserve = openat(setup->scratch, "reserve", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return (reserve >= 0 && fd_write_all(reserve, "", 1)) || fail_errno(err, "write to scratch");
}

int make_layer(int directory, const char *name, const struct stat *top)
{
    if (mkdirat(directory, name, 0700) < 0 || fchownat(directory, name, top->st_uid, top->st_gid, 0) < 0 ||
        fchmodat(directory, name, top->st_mode & 07777, 0) < 0)
        return -1;
    return openat(directory, name, O_PATH | O_CLOEXEC);
}

int create_writable_overlay(const struct setup *setup, const char *lower, int directory,
                            const struct stat *top, struct error *err)
{
    OWNED_FD upper = make_layer(directory, "upper", top);
    OWNED_FD work = upper < 0 ? -1 : make_layer(directory, "work", top);

    if (work < 0) {
        fail_errno(err, "make a folder in scratch");
        return -1;
    }

    const char *data[] = {
        arena_format(setup->arena, "lowerdir=%s", lower),
        arena_format(setup->arena, "upperdir=%s", fd_link(upper).path),
        arena_format(setup->arena, "workdir=%s", fd_link(work).path),
        /* So that the image's directories can be renamed; without the host's privilege that cannot be had. */
        setup->rootless ? "userxattr" : "redirect_dir=on",
        "index=off",
        "metacopy=off",
        /* So that a directory has one inode number in stat and in a listing. The kernel logs each use. */
        setup->plan->has_reaper && !setup->config->root.readonly ? "xino=on" : "xino=off",
    };
    return tree_create("overlay", "runcage", with_mount_label(setup, (string_list){data, COUNT_OF(data), 0}),
                       err);
}

static bool make_overlay(struct setup *setup, const struct stat *rootfs, struct error *err)
{
    setup->root = create_writable_overlay(setup, ".", setup->scratch, rootfs, err);
    return setup->root >= 0 && mount_set_attributes(setup->root, NO_PRIVILEGED_FILES, false, err);
}

bool ids_on_host(const struct setup *setup, uint32_t *uid, uint32_t *gid, struct error *err)
{
    const struct id_maps *ids = &setup->launch->ids;

    if (!setup->privileged || setup->user_namespace < 0 ||
        (id_on_host(ids->uids, *uid, uid) && id_on_host(ids->gids, *gid, gid)))
        return true;
    return fail(err, "linux.uidMappings and linux.gidMappings must map user %u and group %u", *uid, *gid);
}

void supply_mount_point(const struct setup *setup, const char *path, enum node_kind kind)
{
    struct error err;
    OWNED_FD point = rootfs_make(setup->root, path, kind, &err);

    if (point < 0)
        log_debug("%s", err.message);
}

enum node_kind mount_point_kind(const struct setup *setup, const struct mount *mount)
{
    struct stat source;
    const bool file = mount->options.bind &&
                      fstat(setup->launch->handles->sources.items[mount->fact], &source) == 0 &&
                      !S_ISDIR(source.st_mode);

    return file ? NODE_FILE : NODE_DIRECTORY;
}

/* A user namespace's root cannot write to directories that belong to users it does not map. */
static void supply_mount_points(const struct setup *setup)
{
    if (setup->plan->backend != BACKEND_NATIVE) {
        supply_mount_point(setup, "/proc", NODE_DIRECTORY);
        supply_mount_point(setup, "/sys", NODE_DIRECTORY);
    }
    FOR_EACH (mount, setup->config->mounts)
        supply_mount_point(setup, mount->destination, mount_point_kind(setup, mount));
}

bool shift_owners(const struct setup *setup, int tree, struct error *err)
{
    return mount_set_id_mapping(tree, setup->user_namespace, false, err) || err->code == EINVAL ||
           err->code == EPERM;
}

static bool shift_rootfs_owners(const struct setup *setup, struct error *err)
{
    OWNED_FD tree = tree_clone(AT_FDCWD, false, err);

    return tree >= 0 && shift_owners(setup, tree, err) && tree_attach(tree, AT_FDCWD, err) &&
           (fchdir(tree) == 0 || fail_errno(err, "enter the rootfs"));
}

/* A rootless caller can give a layer only IDs that are mapped. */
bool read_top_owner(const struct setup *setup, int tree, struct stat *top, struct error *err)
{
    if (fstatat(tree, "", top, AT_EMPTY_PATH) < 0)
        return fail_errno(err, "stat a lower layer");
    if (setup->rootless) {
        top->st_uid = (uid_t)-1;
        top->st_gid = (gid_t)-1;
    }
    return true;
}

/* A place that the rootfs lacks needs no overlay, and is an ordinary file system without one. An engine's
 * container keeps to the overlay, which alone has its security label. */
static bool clone_if_new(struct setup *setup, const char *place, struct error *err)
{
    OWNED_FD rootfs = open(".", O_PATH | O_CLOEXEC);
    OWNED_FD below = rootfs_open(rootfs, place, err);
    int tree = -1;

    if (below < 0 && err->code == ENOENT && setup->plan->has_reaper && setup->config->root.readonly) {
        OWNED_FD above = rootfs_open(setup->scratch, arena_format(setup->arena, "upper%s", place), err);

        tree = above < 0 ? -1 : tree_clone(above, false, err);
        if (tree < 0 || !mount_set_attributes(tree, NO_PRIVILEGED_FILES, false, err))
            return false;
    }
    LIST_PUSH(setup->arena, setup->place_trees, tree);
    return true;
}

bool layered_root_build(struct setup *setup, struct error *err)
{
    struct stat rootfs;
    uint32_t root_uid = 0;

    if ((setup->plan->unique_ids && !shift_rootfs_owners(setup, err)) ||
        !read_top_owner(setup, AT_FDCWD, &rootfs, err))
        return false;
    if (!make_scratch(setup, err) || !make_overlay(setup, &rootfs, err))
        return fail_within(err, "lay scratch over the rootfs");
    FOR_EACH (place, setup->plan->scratch_places)
        if (!scratch_place_prepare(setup, *place, err) || !clone_if_new(setup, *place, err))
            return fail_within(err, "scratch");
    if (setup->privileged && id_on_host(setup->launch->ids.uids, 0, &root_uid) && root_uid != rootfs.st_uid)
        supply_mount_points(setup);
    return host_trees_overlay(setup, err);
}
