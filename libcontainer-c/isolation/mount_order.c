/* Makes /proc/self/mountinfo list an unenforced container's mounts in the order of its config.
 *
 * Since Linux 6.8 that file is sorted by when each mount was made, and not by when it was attached. The entry
 * process clones the binds before init makes anything, so the binds would all come first. Init therefore
 * takes a new clone of each bind when its turn comes. Only an attached tree can be cloned, so the old clone
 * is parked in a tmpfs, which lies on top of the host's "/", where no path lookup sees it. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "libcontainer-c/linux/mount.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* Nothing is reordered in a mount namespace that the container joins, because the other processes in that
 * namespace would see the parked mounts. */
bool mount_order_begin(struct setup *setup, struct error *err)
{
    bool has_early_trees = setup->cgroup_trees.count > 0 || setup->user_namespace >= 0;

    for (size_t i = 0; i < setup->config->mounts.count; i++)
        has_early_trees |= setup->trees[i] >= 0;
    if (setup->plan->enforced || !config_makes_namespace(setup->config, NS_MOUNT) || !has_early_trees)
        return true;

    OWNED_FD top = open("/", O_PATH | O_CLOEXEC);
    setup->renews_trees = true;
    setup->parking = tree_create("tmpfs", "tmpfs", (string_list){0}, err);
    return setup->parking >= 0 && tree_attach(setup->parking, top, err);
}

bool mount_order_renew(const struct setup *setup, int *tree, struct error *err)
{
    struct stat status;

    if (!setup->renews_trees)
        return true;
    if (fstat(*tree, &status) < 0)
        return fail_errno(err, "examine the source");

    OWNED_FD old = fd_take(tree);
    const char *name = arena_format(setup->arena, "%" PRIu64, mount_id_of(old, NULL));
    OWNED_FD point =
        rootfs_make(setup->parking, name, S_ISDIR(status.st_mode) ? NODE_DIRECTORY : NODE_FILE, err);
    if (point >= 0 && tree_attach(old, point, err))
        *tree = tree_clone(old, true, err);

    /* The parked tree may be a peer of the host's mounts. Unless it is made private, unmounting it would
     * unmount those too. */
    return *tree >= 0 && mount_set_propagation(old, MS_PRIVATE | MS_REC, err);
}

bool mount_order_end(struct setup *setup, struct error *err)
{
    if (!setup->renews_trees)
        return true;

    OWNED_FD parking = fd_take(&setup->parking);
    setup->renews_trees = false;
    return (fchdir(parking) == 0 || fail_errno(err, "enter the parked mounts")) && mount_detach(".", err);
}
