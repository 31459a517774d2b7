/* The file tree that a guest is given. It holds nothing of the host's kernel: no proc, sysfs or device. */
#include "libcontainer-c/backend/proxy/proxy.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/scheduling.h"

#include <fcntl.h>
#include <unistd.h>

#define EMPTY_FILE "empty"

static bool make_point(int root, const char *path, enum node_kind kind, struct error *err)
{
    if (rootfs_has_symlink_in(root, path))
        return fail(err, "%s is a symlink in the image, and must not be", path);

    OWNED_FD point = rootfs_make(root, path, kind, err);
    return point >= 0;
}

/* For the guest to cover. Where there can be none, the workload gets no DNS. */
static void offer_resolver_file(const struct setup *setup)
{
    struct error err;
    OWNED_FD point = rootfs_make(setup->root, RESOLVER_PLACE, NODE_FILE, &err);

    if (point < 0)
        log_debug("%s", err.message);
}

/* The guest mounts its own on these, and binds its own devices on the files. */
static bool make_points(const struct setup *setup, struct error *err)
{
    static const char *const directories[] = {"/proc", "/sys", "/dev", "/dev/pts"};

    FOR_EACH_IN_ARRAY (directory, directories)
        if (!make_point(setup->root, *directory, NODE_DIRECTORY, err))
            return false;
    for (const struct device *device = default_devices; device->path; device++)
        if (!make_point(setup->root, device->path, NODE_FILE, err))
            return false;
    FOR_EACH (mount, setup->plan->microvm.kernel_mounts)
        if (!path_within(mount->destination, "/proc") && !path_within(mount->destination, "/sys") &&
            !make_point(setup->root, mount->destination, NODE_DIRECTORY, err))
            return false;
    if (setup->plan->microvm.networked)
        offer_resolver_file(setup);
    return (!setup->process->terminal || make_point(setup->root, "/dev/console", NODE_FILE, err)) &&
           devices_link(setup, err);
}

int tree_mount_at(int root, const char *path, const char *type, const char *option, struct error *err)
{
    OWNED_FD point = rootfs_make(root, path, NODE_DIRECTORY, err);
    OWNED_FD tree = point < 0 ? -1 : tree_create(type, type, (string_list){&option, option != NULL, 0}, err);

    return tree >= 0 && tree_attach(tree, point, err) ? fd_take(&tree) : -1;
}

/* A machine looks its own processes up in /proc, so that has to be this pid namespace's. */
static bool make_stage(int *stage, struct error *err)
{
    OWNED_FD host = open("/", O_PATH | O_CLOEXEC);
    OWNED_FD proc = tree_mount_at(host, "/proc", "proc", NULL, err);

    *stage = proc < 0 ? -1 : tree_mount_at(host, STAGE, "tmpfs", "mode=711", err);

    OWNED_FD terminals = *stage < 0 ? -1 : tree_mount_at(*stage, "/dev/pts", "devpts", "ptmxmode=600", err);
    return terminals >= 0 || fail_within(err, "prepare for the sandbox's kernel");
}

static bool make_terminal(struct setup *setup, int stage, struct error *err)
{
    struct setup staged = *setup;

    staged.root = stage;
    if (!workload_make_terminal(&staged, err))
        return false;
    setup->terminal = staged.terminal;
    return true;
}

/* A guest would not open the host's /dev/null, so an empty file is the mask. */
static int make_blank(int stage, struct error *err)
{
    OWNED_FD file = openat(stage, EMPTY_FILE, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    OWNED_FD tree = file >= 0 || fail_errno(err, "create a mask") ? tree_clone(file, false, err) : -1;

    return tree >= 0 && mount_set_read_only(tree, false, err) && tree_attach(tree, file, err) ? fd_take(&tree)
                                                                                              : -1;
}

static bool assemble(struct setup *setup, int *stage, struct error *err)
{
    return root_attach(setup, err) && scratch_places_open(setup, err) && mounts_attach(setup, err) &&
           make_points(setup, err) && init_make_working_directory(setup, err) && make_stage(stage, err) &&
           make_terminal(setup, *stage, err);
}

static bool restrict_tree(struct setup *setup, int stage, struct error *err)
{
    OWNED_FD blank = make_blank(stage, err);

    return blank >= 0 && masks_apply(setup, blank, err) && mounts_finish(setup, err) &&
           (!setup->config->root.readonly || mount_set_read_only(setup->root, false, err));
}

bool tree_build(struct setup *setup, int *stage, struct error *err)
{
    return init_take_place(setup, err) && assemble(setup, stage, err) && affinity_set(NULL, err) &&
           workload_await_confinement(setup, err) && init_run_create_hooks(setup, err) &&
           settings_apply(setup, FROM_INSIDE, err) && affinity_set(NULL, err) &&
           scheduling_apply(setup->config, setup->process, err) && restrict_tree(setup, *stage, err);
}

bool tree_show(int root, const char *path, int source, struct error *err)
{
    struct stat status;
    const enum node_kind kind =
        fstat(source, &status) < 0 || S_ISDIR(status.st_mode) ? NODE_DIRECTORY : NODE_FILE;
    OWNED_FD point = rootfs_make(root, path, kind, err);
    OWNED_FD tree = point < 0 ? -1 : tree_clone(source, true, err);

    return tree >= 0 && tree_attach(tree, point, err);
}

/* Engines take init's root for the container's, as `podman cp` does, so it must not stay the host's. The
 * machine sees none of these mounts, so this root can be writable for the engine. */
bool tree_enter(const struct setup *setup, int stage, struct error *err)
{
    OWNED_FD proc = open("/proc", O_PATH | O_CLOEXEC);
    OWNED_FD terminals = rootfs_open(stage, "/dev/pts", err);

    return terminals >= 0 && tree_show(setup->root, "/proc", proc, err) &&
           tree_show(setup->root, "/dev/pts", terminals, err) && mount_pivot(setup->root, err) &&
           (!setup->plan->engine_may_write ||
            mount_set_attributes(setup->root, (struct mount_attributes){.clear = MOUNT_ATTR_RDONLY}, false,
                                 err));
}
