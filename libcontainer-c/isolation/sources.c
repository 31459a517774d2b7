/* Clones the sources of binds while the host's files are still within reach, and applies their ID
 * mappings. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/path.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <fcntl.h>
#include <unistd.h>

/* A descriptor can be cloned only in the mount namespace that it was opened in, and a rootless caller has had
 * to leave that namespace. So each source is opened again, and must be the same file that admission
 * examined. */
bool sources_reopen(const struct setup *setup, struct error *err)
{
    FOR_EACH (source, setup->launch->handles->sources) {
        const char *path = *source < 0 ? NULL : fd_path(setup->arena, *source);
        OWNED_FD again = path ? open(path, O_PATH | O_CLOEXEC) : -1;
        struct stat examined;
        struct stat found;

        if (*source < 0)
            continue;
        if (again < 0 || fstat(*source, &examined) < 0 || fstat(again, &found) < 0 ||
            dup3(again, *source, O_CLOEXEC) < 0)
            return fail_errno(err, "reopen the source of a mount");
        if (!same_file(&examined, &found))
            return fail(err, "%s changed while it was being mounted", path);
    }
    return true;
}

/* Returns the source's path inside the container if the source lies in an unenforced container's rootfs, and
 * otherwise NULL. */
static const char *source_within_rootfs(const struct setup *setup, const struct mount *mount)
{
    const char *source =
        path_clean(setup->arena, path_resolve(setup->arena, setup->state.bundle, mount->source));

    return setup->plan->enforced || setup->state.rootfs[1] == '\0' ? NULL
                                                                   : path_within(source, setup->state.rootfs);
}

/* A clone of a shared mount is a peer of the original, so what the container mounts on it would appear on the
 * host. That is allowed only where the config asks for a shared root. */
static int inherited_propagation(const struct setup *setup, const struct mount *mount)
{
    const int root = setup->config->rootfs_propagation.flags;

    if (setup->plan->enforced || (root & MS_PRIVATE))
        return MS_PRIVATE | MS_REC;
    return (root & MS_SHARED) && !(mount->options.propagation.flags & (MS_PRIVATE | MS_SLAVE))
               ? 0
               : MS_SLAVE | MS_REC;
}

/* ID mapping takes privilege over the source's file system, which init may lack. So an ID-mapped bind is left
 * to init only if its source does not exist until the earlier mounts are attached. */
static bool is_cloned_from_inside(const struct setup *setup, const struct mount *mount)
{
    const char *inside = source_within_rootfs(setup, mount);

    if (!inside)
        return false;
    for (const struct mount *earlier = setup->config->mounts.items; earlier < mount; earlier++)
        if (path_within(inside, path_clean(setup->arena, earlier->destination)))
            return true;
    return mount->options.id_mapping == MAP_NOTHING || setup->launch->handles->sources.items[mount->fact] < 0;
}

static bool map_ids(const struct setup *setup, const struct mount *mount, int tree, struct error *err)
{
    return mount->options.id_mapping == MAP_NOTHING ||
           mount_set_id_mapping(tree, setup->id_mappings[mount - setup->config->mounts.items],
                                mount->options.id_mapping == MAP_TREE, err);
}

int source_clone_from_inside(const struct setup *setup, const struct mount *mount, struct error *err)
{
    OWNED_FD source =
        rootfs_open(setup->root, path_clean(setup->arena, source_within_rootfs(setup, mount)), err);
    OWNED_FD tree = source < 0 ? -1 : tree_clone(source, mount->options.recursive, err);

    return tree >= 0 && map_ids(setup, mount, tree, err) ? fd_take(&tree) : -1;
}

static bool clone_source(const struct setup *setup, const struct mount *mount, int *tree, struct error *err)
{
    *tree = mount->supplied ? supplies_create(setup, mount, err) : -1;
    if (mount->supplied)
        return *tree >= 0;
    if (!mount->options.bind || mount->options.remount)
        return true;
    if (mount->options.id_mapping != MAP_NOTHING) {
        int *mapping = &setup->id_mappings[mount - setup->config->mounts.items];

        *mapping = mount->uid_mappings.count > 0
                       ? user_namespace_create(mount->uid_mappings, mount->gid_mappings, err)
                       : setup->user_namespace;
        if (*mapping < 0)
            return false;
    }
    if (is_cloned_from_inside(setup, mount))
        return true;
    *tree = tree_clone(setup->launch->handles->sources.items[mount->fact], mount->options.recursive, err);
    return *tree >= 0 && mount_set_propagation(*tree, inherited_propagation(setup, mount), err) &&
           map_ids(setup, mount, *tree, err);
}

bool sources_clone(struct setup *setup, struct error *err)
{
    setup->trees = arena_alloc(setup->arena, setup->config->mounts.count, sizeof *setup->trees);
    setup->id_mappings = arena_alloc(setup->arena, setup->config->mounts.count, sizeof *setup->id_mappings);
    FOR_EACH (mount, setup->config->mounts)
        if (!clone_source(setup, mount, &setup->trees[mount - setup->config->mounts.items], err))
            return fail_within(err, "error mounting \"%s\" to rootfs at \"%s\"", mount->source,
                               mount->destination);
    bind_masks_open_private_targets(setup);
    return devices_clone_hosts(setup, err);
}
