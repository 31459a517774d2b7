/* The sources of binds: cloned while they are still within reach, and given their ID mappings. */
#include "libcontainer-c/backend/native/setup.h"

#include "base/fd.h"
#include "base/path.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <fcntl.h>
#include <unistd.h>

/* A descriptor can be cloned only in the mount namespace that it was opened in. A user has to leave that
 * one first, so each is opened again, and must turn out to be the file that was examined. */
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

const char *source_within_rootfs(const struct setup *setup, const struct mount *mount)
{
    const char *source =
        path_clean(setup->arena, path_resolve(setup->arena, setup->state.bundle, mount->source));

    return setup->plan->enforced || setup->state.rootfs[1] == '\0' ? NULL
                                                                   : path_within(source, setup->state.rootfs);
}

/* A clone of a shared mount is its peer, so what is mounted on it would appear on the host. */
static int inherited_propagation(const struct setup *setup, const struct mount *mount)
{
    const int root = setup->config->rootfs_propagation.flags;

    if (setup->plan->enforced || (root & MS_PRIVATE))
        return MS_PRIVATE | MS_REC;
    return (root & MS_SHARED) && !(mount->options.propagation.flags & (MS_PRIVATE | MS_SLAVE))
               ? 0
               : MS_SLAVE | MS_REC;
}

static bool map_ids(const struct setup *setup, const struct mount *mount, int tree, struct error *err)
{
    if (mount->options.id_mapping == MAP_NOTHING)
        return true;

    const bool has_own = mount->uid_mappings.count > 0;
    OWNED_FD own = has_own ? user_namespace_create(mount->uid_mappings, mount->gid_mappings, err) : -1;
    return (!has_own || own >= 0) && mount_set_id_mapping(tree, has_own ? own : setup->user_namespace,
                                                          mount->options.id_mapping == MAP_TREE, err);
}

static bool clone_source(const struct setup *setup, const struct mount *mount, int *tree, struct error *err)
{
    *tree = mount->supplied ? supplies_create(setup, mount, err) : -1;
    if (mount->supplied)
        return *tree >= 0;
    if (!mount->options.bind || mount->options.remount ||
        (mount->options.id_mapping == MAP_NOTHING && source_within_rootfs(setup, mount)))
        return true;
    *tree = tree_clone(setup->launch->handles->sources.items[mount->fact], mount->options.recursive, err);
    return *tree >= 0 && mount_set_propagation(*tree, inherited_propagation(setup, mount), err) &&
           map_ids(setup, mount, *tree, err);
}

bool sources_clone(struct setup *setup, struct error *err)
{
    setup->trees = arena_alloc(setup->arena, setup->config->mounts.count, sizeof *setup->trees);
    FOR_EACH (mount, setup->config->mounts)
        if (!clone_source(setup, mount, &setup->trees[mount - setup->config->mounts.items], err))
            return fail_within(err, "error mounting \"%s\" to rootfs at \"%s\"", mount->source,
                               mount->destination);
    stand_ins_open_shut_targets(setup);
    return devices_clone_hosts(setup, err);
}
