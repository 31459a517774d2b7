/* Makes and checks mount points in an image that may be hostile. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>

/* A symlink in the image may lead a mount point to the root itself, and a mount there would replace the
 * root. */
bool check_mount_point(int root, int point, struct error *err)
{
    struct statx top;
    struct statx found;

    if (statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &top) < 0 ||
        statx(point, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &found) < 0)
        return fail_errno(err, "examine the mount point");
    if (top.stx_mnt_id == found.stx_mnt_id && top.stx_ino == found.stx_ino &&
        top.stx_dev_minor == found.stx_dev_minor)
        return fail(err, "it would be mounted over the root");
    return true;
}

/* lxcfs and similar tools show a container its own figures by binding files over these paths. */
static const char *replaceable_in_proc[] = {
    "/proc/cpuinfo",
    "/proc/diskstats",
    "/proc/loadavg",
    "/proc/meminfo",
    "/proc/net/dev",
    "/proc/slabinfo",
    "/proc/stat",
    "/proc/swaps",
    "/proc/uptime",
    "/proc/sys/crypto/fips_enabled",
    "/proc/sys/kernel/ns_last_pid",
};

/* These mounts must land exactly at their destination. A symlink in the image could otherwise move them away
 * from the paths that the masks cover. */
static bool must_be_direct(const struct mount *mount)
{
    return text_equal(mount->destination, "/proc") || text_equal(mount->destination, "/sys") ||
           text_equal(mount->destination, "/dev") || text_equal(mount->type, "proc") ||
           text_equal(mount->type, "sysfs");
}

int make_mount_point(const struct setup *setup, const char *path, enum node_kind kind, struct error *err)
{
    const int point = rootfs_make(setup->root, path, kind, err);

    if (point < 0 && err->code == EROFS && setup->plan->enforced)
        fail(err,
             "%s is missing from a bind that is read-only (create it on the host, or list the bind in "
             "mounts.writable)",
             path);
    return point;
}

int open_mount_point(const struct setup *setup, const struct mount *mount, int tree, struct error *err)
{
    struct stat status;

    if (must_be_direct(mount) && rootfs_has_symlink_in(setup->root, mount->destination))
        return fail_fd(err, "%s is a symlink in the image, and must be an ordinary folder",
                       mount->destination);
    const enum node_kind kind =
        fstat(tree, &status) < 0 || S_ISDIR(status.st_mode) ? NODE_DIRECTORY : NODE_FILE;
    OWNED_FD point = make_mount_point(setup, mount->destination, kind, err);
    if (point < 0)
        return -1;

    /* Programs trust /proc, so only procfs may go there, and only the files listed above may be covered. */
    const bool belongs = text_equal(mount->destination, "/proc")
                             ? is_on_file_system(tree, PROC_SUPER_MAGIC)
                             : !is_on_file_system(point, PROC_SUPER_MAGIC) ||
                                   strings_contain(STRINGS_OF(replaceable_in_proc), mount->destination);
    if (!belongs)
        fail(err, "it cannot be mounted because it is inside /proc");
    return belongs && check_mount_point(setup->root, point, err) ? fd_take(&point) : -1;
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
