/* The container's mount namespace, and the switch to its root. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/namespace.h"

#include <fcntl.h>
#include <unistd.h>

bool root_make_mount_namespace(const struct setup *setup, struct error *err)
{
    const int asked = setup->config->rootfs_propagation.flags;

    if (!namespace_make(NS_MOUNT, err))
        return false;

    /* Even if the config asks for a shared root, no mount made here may propagate to the host. The config
     * asks for that only so that single binds can be shared. */
    OWNED_FD top = open("/", O_PATH | O_CLOEXEC);
    const bool private = setup->plan->enforced || (asked & MS_PRIVATE);

    /* gVisor gets slave mounts, because runsc keeps a copy of the host's mounts, and a private copy would
     * keep a file system busy after the host has unmounted it. */
    return mount_set_propagation(
        top, (private && plan_runs_on(setup->plan) != BACKEND_GVISOR ? MS_PRIVATE : MS_SLAVE) | MS_REC, err);
}

/* A descriptor stays behind in the mount namespace that it was opened in, but the working directory is
 * carried into a new namespace. Entering the rootfs first ensures that the directory that admission examined
 * is the one that gets mounted. */
bool root_go_to_rootfs(const struct setup *setup, struct error *err)
{
    const struct handles *handles = setup->launch->handles;

    if (handles->namespaces[NS_MOUNT] < 0)
        return (fchdir(handles->rootfs) == 0 || fail_errno(err, "enter the rootfs")) &&
               (!config_namespace(setup->config, NS_MOUNT) || root_make_mount_namespace(setup, err));
    return namespace_join(handles->namespaces[NS_MOUNT], NS_MOUNT, err) &&
           (chdir(setup->state.rootfs) == 0 ||
            fail_errno(err, "enter %s in the joined mount namespace", setup->state.rootfs));
}

/* Attaches the new root at the rootfs's own path, where hooks expect to find the container's mounts. */
bool root_attach(struct setup *setup, struct error *err)
{
    /* AT_FDCWD works without permission to search the directory, which a user namespace's root may lack. */
    if (setup->root < 0)
        setup->root = tree_clone(AT_FDCWD, true, err);

    /* In a joined mount namespace the clone may be a peer of the host's mounts. It is made a slave, so that
     * the container's mounts do not appear on the host. */
    const int propagation = config_makes_namespace(setup->config, NS_MOUNT) ? 0 : MS_SLAVE | MS_REC;
    return (setup->root >= 0 && mount_set_propagation(setup->root, propagation, err) &&
            tree_attach(setup->root, AT_FDCWD, err) &&
            mount_set_propagation(setup->root, propagation, err)) ||
           fail_within(err, "mount the rootfs");
}

static bool change_root(int root, struct error *err)
{
    return (fchdir(root) == 0 && chroot(".") == 0) || fail_errno(err, "chroot");
}

/* Implements --no-pivot, for a host whose root does not allow pivot_root, such as an initramfs. */
static bool move_over_root(int root, struct error *err)
{
    OWNED_FD top = open("/", O_PATH | O_CLOEXEC);

    return tree_attach(root, top, err) && change_root(root, err);
}

bool root_switch(const struct setup *setup, struct error *err)
{
    if (setup->config->root.readonly && !setup->splits_root && !mount_set_read_only(setup->root, false, err))
        return fail_within(err, "make the root read-only");

    /* In a joined mount namespace, pivot_root would change the root of the other processes there too. */
    const bool switched = !config_makes_namespace(setup->config, NS_MOUNT) ? change_root(setup->root, err)
                          : setup->launch->request.no_pivot                ? move_over_root(setup->root, err)
                                                                           : mount_pivot(setup->root, err);
    const int propagation = setup->config->rootfs_propagation.flags;

    /* A shared root must be in a peer group of its own. It is made private first, or it would stay a slave of
     * the host's mount. */
    return switched && (!setup->splits_root || split_root_finish(setup, err)) &&
           (!(propagation & (MS_SHARED | MS_UNBINDABLE)) ||
            (mount_set_propagation(setup->root, MS_PRIVATE, err) &&
             mount_set_propagation(setup->root, propagation, err)));
}
