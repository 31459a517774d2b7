/* The container's /dev: nodes, the usual links, and the console. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

typedef LIST(struct device) device_list;

/* Returns the bundle's devices, followed by the default devices that the bundle does not replace. */
static device_list wanted_devices(const struct setup *setup)
{
    const struct mount *dev = config_mount_at(setup->config, "/dev");
    device_list devices = {0};
    string_list paths = {0};

    /* If the bundle binds a directory at /dev, nodes made there would land on the host. */
    if (dev && dev->options.bind)
        return devices;
    FOR_EACH (device, setup->config->devices) {
        if (text_equal(device->path, "/dev/ptmx"))
            continue;
        LIST_PUSH(setup->arena, devices, *device);
        LIST_PUSH(setup->arena, paths, device->path);
    }
    for (const struct device *device = default_devices; device->path; device++)
        if (!strings_contain(paths, device->path))
            LIST_PUSH(setup->arena, devices, *device);
    return devices;
}

static int clone_host_node(const struct setup *setup, const struct device *device, struct error *err)
{
    OWNED_FD node = open(device->path, O_PATH | O_CLOEXEC);
    struct stat status;

    if (node < 0 || fstat(node, &status) < 0)
        return fail_fd_errno(err, "open the host's %s", device->path);
    if ((status.st_mode & S_IFMT) != (mode_t)device->type ||
        status.st_rdev != makedev(device->major, device->minor))
        return fail_fd(err, "the host's %s is not device %u:%u", device->path, device->major, device->minor);
    /* A device on a read-only mount can still be written to, but the workload cannot change the mode or owner
     * of the host's node. */
    OWNED_FD tree = tree_clone(node, false, err);
    const bool ready = tree >= 0 && mount_set_propagation(tree, MS_PRIVATE, err) &&
                       (!setup->plan->enforced || mount_set_read_only(tree, false, err));
    return ready ? fd_take(&tree) : -1;
}

/* The kernel lets nobody make a device node in a user namespace, so there the host's nodes are bound in. */
bool devices_clone_hosts(struct setup *setup, struct error *err)
{
    const device_list devices = wanted_devices(setup);
    const bool binds = setup->rootless || setup->user_namespace >= 0;

    FOR_EACH (device, devices) {
        const bool bound = binds && device->type != S_IFIFO;
        const int tree = bound ? clone_host_node(setup, device, err) : -1;

        if (bound && tree < 0)
            return false;
        LIST_PUSH(setup->arena, setup->device_trees, tree);
    }
    return true;
}

static bool bind_at(int root, int tree, const char *path, struct error *err)
{
    OWNED_FD point = rootfs_make(root, path, NODE_FILE, err);

    return (point >= 0 && tree_attach(tree, point, err)) || fail_within(err, "bind %s", path);
}

static bool make_node(const struct setup *setup, const struct device *device, struct error *err)
{
    const char *path = path_clean(setup->arena, device->path);
    const mode_t mode =
        (mode_t)device->type | (device->file_mode.set ? (mode_t)device->file_mode.value & 07777 : 0666);
    OWNED_FD directory = rootfs_make(setup->root, path_parent(setup->arena, path), NODE_DIRECTORY, err);

    if (directory < 0)
        return false;
    if (mknodat(directory, path_leaf(path), mode, makedev(device->major, device->minor)) < 0)
        return errno == EEXIST || fail_errno(err, "create device %s", path);
    if ((device->uid || device->gid) &&
        fchownat(directory, path_leaf(path), device->uid, device->gid, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "chown device %s", path);
    return true;
}

bool devices_link(const struct setup *setup, struct error *err)
{
    static const struct pair links[] = {
        {"fd", "/proc/self/fd"},       {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"},
        {"stderr", "/proc/self/fd/2"}, {"ptmx", "pts/ptmx"},
    };
    OWNED_FD dev = rootfs_make(setup->root, "/dev", NODE_DIRECTORY, err);

    if (dev < 0)
        return false;

    /* A ptmx device node from the image could open the host's terminals, so a link replaces it. */
    (void)unlinkat(dev, "ptmx", 0);
    if (!setup->plan->enforced && access("/proc/kcore", F_OK) == 0 &&
        symlinkat("/proc/kcore", dev, "core") < 0 && errno != EEXIST)
        return fail_errno(err, "create /dev/core");
    FOR_EACH_IN_ARRAY (link, links)
        if (symlinkat(link->value, dev, link->key) < 0 && errno != EEXIST)
            return fail_errno(err, "create /dev/%s", link->key);
    return true;
}

bool devices_create(const struct setup *setup, struct error *err)
{
    const device_list devices = wanted_devices(setup);

    if (rootfs_has_symlink_in(setup->root, "/dev"))
        return fail(err, "/dev is a symlink in the image, and must be an ordinary folder");
    for (size_t i = 0; i < devices.count; i++) {
        int *tree = &setup->device_trees.items[i];

        if (!(*tree >= 0 ? mount_order_renew(setup, tree, err) &&
                               bind_at(setup->root, *tree, devices.items[i].path, err)
                         : make_node(setup, &devices.items[i], err)))
            return false;
    }
    return devices.count == 0 || devices_link(setup, err);
}

bool devices_bind_console(const struct setup *setup, struct error *err)
{
    OWNED_FD tree = setup->terminal < 0 ? -1 : tree_clone(setup->terminal, false, err);

    return setup->terminal < 0 || (tree >= 0 && bind_at(setup->root, tree, "/dev/console", err));
}
