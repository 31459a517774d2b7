/* The file tree that gVisor is given. It holds nothing of the host's kernel: no proc, sysfs or device. */
#include "libcontainer-c/backend/gvisor/deputy.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define EMPTY_FILE "empty"

/* Mounts are named by their number, and /dev is shown first. */
#define DEV_NAME "0"

static bool make_point(int root, const char *path, enum node_kind kind, struct error *err)
{
    if (rootfs_has_symlink_in(root, path))
        return fail(err, "%s is a symlink in the image, and must not be", path);

    OWNED_FD point = rootfs_make(root, path, kind, err);
    return point >= 0;
}

/* gVisor mounts its own on these, and the guest binds gVisor's devices on the files. */
static bool make_points(const struct setup *setup, struct error *err)
{
    static const char *const folders[] = {"/proc", "/sys", "/dev", "/dev/pts"};

    FOR_EACH_IN_ARRAY (folder, folders)
        if (!make_point(setup->root, *folder, NODE_FOLDER, err))
            return false;
    for (const struct device *device = default_devices; device->path; device++)
        if (!make_point(setup->root, device->path, NODE_FILE, err))
            return false;
    return (!setup->config->process->terminal || make_point(setup->root, "/dev/console", NODE_FILE, err)) &&
           devices_link(setup, err);
}

/* Returns the new mount's root, or -1. */
static int mount_at(int root, const char *path, const char *type, const char *option, struct error *err)
{
    OWNED_FD point = rootfs_make(root, path, NODE_FOLDER, err);
    OWNED_FD tree = point < 0 ? -1 : tree_create(type, type, (string_list){&option, option != NULL, 0}, err);

    return tree >= 0 && tree_attach(tree, point, err) ? fd_take(&tree) : -1;
}

/* runsc looks its own processes up in /proc, so that has to be this pid namespace's. */
static bool make_stage(int *stage, struct error *err)
{
    OWNED_FD host = open("/", O_PATH | O_CLOEXEC);
    OWNED_FD proc = mount_at(host, "/proc", "proc", NULL, err);

    *stage = proc < 0 ? -1 : mount_at(host, STAGE, "tmpfs", "mode=711", err);

    OWNED_FD terminals = *stage < 0 ? -1 : mount_at(*stage, "/dev/pts", "devpts", "ptmxmode=600", err);
    return terminals >= 0 || fail_within(err, "prepare for runsc");
}

bool tree_build(struct setup *setup, int *stage, struct error *err)
{
    return root_attach(setup, err) && layered_root_open_scratch_places(setup, err) &&
           mounts_attach(setup, err) && make_points(setup, err) && init_make_working_folder(setup, err) &&
           make_stage(stage, err);
}

static bool show(int stage, int source, const char *name, struct error *err)
{
    struct stat status;
    const enum node_kind kind =
        fstat(source, &status) < 0 || S_ISDIR(status.st_mode) ? NODE_FOLDER : NODE_FILE;
    OWNED_FD point = rootfs_make(stage, name, kind, err);
    OWNED_FD tree = point < 0 ? -1 : tree_clone(source, true, err);

    return tree >= 0 && tree_attach(tree, point, err);
}

static void add_bind(struct arena *arena, const char *name, const char *destination, unsigned long flags,
                     mount_list *shown)
{
    struct mount bind = {
        .destination = destination, .type = "bind", .source = path_resolve(arena, STAGE, name)};

    mount_options_add(arena, &bind.options, flags & ST_NOEXEC ? "rbind,noexec" : "rbind");
    if (flags & ST_RDONLY)
        mount_options_add(arena, &bind.options, "ro");
    LIST_PUSH(arena, *shown, bind);
}

/* runsc gets each by a name of ours, and so follows no link of the image's on the host. */
static bool show_apart(const struct setup *setup, int stage, const char *path, const char *destination,
                       mount_list *shown, struct error *err)
{
    const char *name = arena_format(setup->arena, "%zu", shown->count);
    OWNED_FD source = rootfs_open(setup->root, path, err);
    struct statvfs status;

    FOR_EACH (earlier, *shown)
        if (text_equal(earlier->destination, destination))
            return true;
    if (source < 0)
        return err->code == ENOENT;
    if (fstatvfs(source, &status) < 0)
        return fail_errno(err, "examine %s", path);

    /* The mounts beneath /dev are seen through that one, so its flags must not be laid over theirs. */
    add_bind(setup->arena, name, destination, text_equal(path, "/dev") ? 0 : status.f_flag, shown);
    return show(stage, source, name, err);
}

/* gVisor caches what it sees of the root, so a bind that others may change needs a mount of its own. So
 * does /tmp, or runsc would put an unbounded one there. */
static bool show_mounts(const struct setup *setup, int stage, mount_list *shown, struct error *err)
{
    if (!show_apart(setup, stage, "/dev", GUEST_DEV_PLACE, shown, err) ||
        !show_apart(setup, stage, "/tmp", "/tmp", shown, err))
        return false;
    FOR_EACH (mount, setup->config->mounts)
        if (!path_within(mount->destination, "/dev") && !mount->steady && !mount->supplied &&
            !show_apart(setup, stage, mount->destination, mount->destination, shown, err))
            return fail_within(err, "mount %s", mount->destination);

    /* runsc makes its mount points for the guest on the host, and they are not to be in the plan's /dev. */
    OWNED_FD spare = mount_at(setup->root, "/dev", "tmpfs", "size=16k", err);
    return spare >= 0 && show(stage, setup->root, "root", err);
}

/* A copy, because a unique identity may have no way to the original. */
static bool show_guest(const struct setup *setup, int stage, mount_list *shown, struct error *err)
{
    OWNED_FD copy = openat(stage, GUEST_PROGRAM, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0555);
    ssize_t sent = copy < 0 ? -1 : 1;

    while (sent > 0)
        sent = sendfile(copy, setup->launch->handles->guest, NULL, 1 << 30);
    add_bind(setup->arena, GUEST_PROGRAM, GUEST_PROGRAM_PLACE, 0, shown);
    return sent == 0 || fail_errno(err, "copy " GUEST_PROGRAM);
}

/* gVisor would not open the host's /dev/null, so an empty file is the mask. */
static int make_blank(int stage, struct error *err)
{
    OWNED_FD file = openat(stage, EMPTY_FILE, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    OWNED_FD tree = file >= 0 || fail_errno(err, "create a mask") ? tree_clone(file, false, err) : -1;

    return tree >= 0 && mount_set_read_only(tree, false, err) && tree_attach(tree, file, err) ? fd_take(&tree)
                                                                                              : -1;
}

bool tree_finish(struct setup *setup, int stage, mount_list *shown, struct error *err)
{
    OWNED_FD blank = make_blank(stage, err);

    return blank >= 0 && masks_apply(setup, blank, err) && mounts_finish(setup, err) &&
           (!setup->config->root.readonly || mount_set_read_only(setup->root, false, err)) &&
           show_mounts(setup, stage, shown, err) && show_guest(setup, stage, shown, err);
}

static bool bring_along(int root, const char *path, int from, const char *name, struct error *err)
{
    OWNED_FD source = rootfs_open(from, name, err);

    return source >= 0 && show(root, source, path, err);
}

/* Engines take init's root for the container's, as `podman cp` does, so it must not stay the host's. runsc
 * has its copy of the tree by now, and sees none of these mounts. */
bool tree_enter(const struct setup *setup, int stage, struct error *err)
{
    OWNED_FD host = open("/", O_PATH | O_CLOEXEC);

    return bring_along(setup->root, "/proc", host, "/proc", err) &&
           bring_along(setup->root, "/dev", stage, DEV_NAME, err) &&
           bring_along(setup->root, "/dev/pts", stage, "/dev/pts", err) && mount_pivot(setup->root, err);
}
