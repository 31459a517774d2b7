/* The plan's mounts. */
#include "libcontainer-c/backend/native/setup.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/backend/native/messages.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/rootfs.h"

#include <fcntl.h>
#include <linux/magic.h>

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

bool mounts_clone_sources(struct setup *setup, struct error *err)
{
    setup->trees = arena_alloc(setup->arena, setup->config->mounts.count, sizeof *setup->trees);
    FOR_EACH (mount, setup->config->mounts) {
        int *tree = &setup->trees[mount - setup->config->mounts.items];

        if (!mount->options.bind)
            continue;
        *tree = tree_clone(setup->launch->handles->sources.items[mount->fact], mount->options.recursive, err);
        if (*tree < 0 || !mount_set_propagation(*tree, inherited_propagation(setup, mount), err))
            return fail_within(err, "error mounting \"%s\" to rootfs at \"%s\"", mount->source,
                               mount->destination);
    }
    return true;
}

/* A symlink in the image may lead anywhere inside the root. */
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

/* lxcfs and its like show a container its own figures by binding files over these. */
static bool may_cover_proc(const struct mount *mount)
{
    static const char *const places[] = {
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

    FOR_EACH_IN_ARRAY (place, places)
        if (text_equal(*place, mount->destination))
            return true;
    return false;
}

static bool must_be_direct(const struct mount *mount)
{
    return text_equal(mount->destination, "/proc") || text_equal(mount->destination, "/sys") ||
           text_equal(mount->destination, "/dev") || text_equal(mount->type, "proc") ||
           text_equal(mount->type, "sysfs");
}

static bool check_place(const struct setup *setup, const struct mount *mount, int point, struct error *err)
{
    const bool is_proc =
        text_equal(mount->type, "proc") ||
        (mount->options.bind &&
         is_on_file_system(setup->trees[mount - setup->config->mounts.items], PROC_SUPER_MAGIC));

    if (text_equal(mount->destination, "/proc")
            ? !is_proc
            : is_on_file_system(point, PROC_SUPER_MAGIC) && !may_cover_proc(mount))
        return fail(err, "it cannot be mounted because it is inside /proc");
    return check_mount_point(setup->root, point, err);
}

static int open_mount_point(const struct setup *setup, const struct mount *mount, enum node_kind kind,
                            struct error *err)
{
    if (must_be_direct(mount) && rootfs_has_symlink_in(setup->root, mount->destination)) {
        fail(err, "%s is a symlink in the image, and must be an ordinary folder", mount->destination);
        return -1;
    }
    OWNED_FD point = rootfs_make(setup->root, mount->destination, kind, err);
    return point >= 0 && check_place(setup, mount, point, err) ? fd_take(&point) : -1;
}

static bool is_cgroup(const struct mount *mount)
{
    return text_equal(mount->type, "cgroup") || text_equal(mount->type, "cgroup2");
}

static bool shows_v1_cgroups(const struct setup *setup, const struct mount *mount)
{
    return is_cgroup(mount) && !cgroup_is_v2(setup->launch->cgroup) &&
           (setup->plan->enforced || text_equal(mount->type, "cgroup"));
}

/* As in runc, a tmpfs with no mode of its own takes that of the folder that it covers. */
static string_list tmpfs_data(const struct setup *setup, const struct mount *mount)
{
    struct mount_options options = mount->options;
    struct error absent;
    struct stat status;
    OWNED_FD covered =
        mount_data_find(&options, "mode") ? -1 : rootfs_open(setup->root, mount->destination, &absent);

    if (covered >= 0 && fstat(covered, &status) == 0)
        mount_data_replace(setup->arena, &options, "mode",
                           arena_format(setup->arena, "%o", status.st_mode & 07777));
    return options.data;
}

static int create_tree(const struct setup *setup, const struct mount *mount, struct error *err)
{
    string_list data = mount->options.data;

    if (shows_v1_cgroups(setup, mount))
        return tree_create("tmpfs", "tmpfs", (string_list){(const char *[]){"mode=755"}, 1, 0}, err);
    if (is_cgroup(mount))
        return tree_create("cgroup2", mount->source, data, err);
    if (text_equal(mount->type, "tmpfs"))
        return tree_create("tmpfs", mount->source, tmpfs_data(setup, mount), err);

    /* A disk that is mounted read-only must not have its journal replayed. */
    if (mount_is_read_only(&mount->options) && !setup->plan->enforced && mount->source &&
        mount->source[0] == '/') {
        LIST_DETACH(setup->arena, data);
        LIST_PUSH(setup->arena, data, "ro");
    }
    return tree_create(mount->type, mount->source, data, err);
}

/* What we made may still need mount points and devices made in it. A bind is the host's, and is
 * restricted before it is attached. */
static bool set_attributes(const struct setup *setup, const struct mount *mount, int tree, bool finished,
                           struct error *err)
{
    const uint64_t postponed = finished ? 0 : MOUNT_ATTR_RDONLY;
    struct mount_attributes top = mount->options.top;
    struct mount_attributes beneath = mount->options.tree;

    top.set &= ~postponed;
    beneath.set &= ~postponed;
    return mount_set_attributes(tree, top, shows_v1_cgroups(setup, mount), err) &&
           mount_set_attributes(tree, beneath, true, err);
}

static bool is_filled_in_place(const struct setup *setup, const struct mount *mount)
{
    return text_equal(mount->type, "tmpfs") || shows_v1_cgroups(setup, mount);
}

bool report_tmpfs(const struct setup *setup, int tmpfs, struct error *err)
{
    return !setup->plan->enforced ||
           message_send(setup->channel, &(struct message){.kind = MESSAGE_TMPFS}, tmpfs, err);
}

static bool attach(const struct setup *setup, const struct mount *mount, int *tree, struct error *err)
{
    struct stat status;

    if (!mount->options.bind)
        *tree = create_tree(setup, mount, err);
    if (*tree < 0 || (fstat(*tree, &status) < 0 && !fail_errno(err, "stat")))
        return false;

    OWNED_FD point = open_mount_point(setup, mount, S_ISDIR(status.st_mode) ? NODE_FOLDER : NODE_FILE, err);
    const bool writable_tmpfs =
        !mount_is_read_only(&mount->options) && is_on_file_system(*tree, TMPFS_MAGIC) && !is_cgroup(mount);
    return point >= 0 && (!mount->options.copy_up || copy_up(point, *tree, err)) &&
           set_attributes(setup, mount, *tree, !is_filled_in_place(setup, mount), err) &&
           tree_attach(*tree, point, err) &&
           (!shows_v1_cgroups(setup, mount) || cgroup_view_fill(setup, *tree, err)) &&
           mount_set_propagation(*tree, mount->options.propagation.flags, err) &&
           (!writable_tmpfs || report_tmpfs(setup, *tree, err));
}

bool mounts_attach(const struct setup *setup, struct error *err)
{
    FOR_EACH (mount, setup->config->mounts)
        if (!attach(setup, mount, &setup->trees[mount - setup->config->mounts.items], err))
            return fail_within(err, "error mounting \"%s\" to rootfs at \"%s\"",
                               mount->source ? mount->source : mount->type, mount->destination);
    return true;
}

bool mounts_finish(const struct setup *setup, struct error *err)
{
    FOR_EACH (mount, setup->config->mounts) {
        const int tree = setup->trees[mount - setup->config->mounts.items];
        const bool postponed = shows_v1_cgroups(setup, mount) ||
                               (is_filled_in_place(setup, mount) && mount_is_read_only(&mount->options));

        if (postponed && !set_attributes(setup, mount, tree, true, err))
            return fail_within(err, "mount %s", mount->destination);
    }
    return true;
}
