/* Creates the plan's mounts, and attaches them beneath the container's root. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"

#include <linux/magic.h>
#include <sys/statvfs.h>

static int *tree_of(const struct setup *setup, const struct mount *mount)
{
    return &setup->trees[mount - setup->config->mounts.items];
}

static bool fail_mounting(const struct mount *mount, struct error *err)
{
    return fail_within(err, "error mounting \"%s\" to rootfs at \"%s\"", mount->source ? mount->source : "",
                       mount->destination);
}

/* As in runc, a tmpfs with no mode option takes the mode of the directory that it covers. */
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

    if (mount->options.bind)
        return source_clone_from_inside(setup, mount, err);
    if (shows_v1_cgroups(setup, mount))
        return tree_create("tmpfs", "tmpfs", (string_list){(const char *[]){"mode=755"}, 1, 0}, err);
    if (is_cgroup_mount(mount))
        return tree_create("cgroup2", mount->source, data, err);
    if (text_equal(mount->type, "tmpfs"))
        return tree_create("tmpfs", mount->source, with_mount_label(setup, tmpfs_data(setup, mount)), err);
    if (text_equal(mount->type, "devpts"))
        data = with_mount_label(setup, data);

    /* Without "ro" at creation, the kernel would replay the journal of a disk that is to be read-only, and so
     * write to it. */
    if (mount_is_read_only(&mount->options) && mount->source && mount->source[0] == '/') {
        LIST_DETACH(setup->arena, data);
        LIST_PUSH(setup->arena, data, "ro");
    }
    return tree_create(mount->type, mount->source, data, err);
}

/* sysfs shows a network namespace and mqueue an IPC namespace, and mounting them takes privilege over that
 * namespace. Where init will lack the privilege, the entry process creates them. */
bool mounts_create_from_outside(const struct setup *setup, struct error *err)
{
    FOR_EACH (mount, setup->config->mounts) {
        const enum namespace_type shown = text_equal(mount->type, "sysfs")    ? NS_NETWORK
                                          : text_equal(mount->type, "mqueue") ? NS_IPC
                                                                              : NS_TYPES;

        if (shown == NS_TYPES || side_for(setup, shown) != FROM_OUTSIDE)
            continue;
        *tree_of(setup, mount) = create_tree(setup, mount, err);
        if (*tree_of(setup, mount) < 0)
            return fail_mounting(mount, err);
    }
    return true;
}

/* Imitates mount(2), where a bind that names any flag loses the flags that it does not name. The kernel
 * refuses to clear a locked flag, and that is not an error here. */
static void clear_unnamed_flags(const struct mount *mount, int tree)
{
    const struct mount_attributes named = mount->options.top;
    const uint64_t flags =
        MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_NOSYMFOLLOW;
    struct error locked;

    if ((named.set || named.clear) &&
        !mount_set_attributes(tree, (struct mount_attributes){.clear = flags & ~named.set}, false, &locked))
        log_debug("mount %s: %s", mount->destination, locked.message);
}

/* The kernel stops a user namespace from clearing the restrictive flags of a mount that it inherits. This
 * source was cloned outside the user namespace, so its flags are not locked, and the check is made here. */
static bool check_keeps_locked_flags(const struct mount *mount, int tree, struct error *err)
{
    const uint64_t cleared = mount->options.top.clear | mount->options.tree.clear;
    struct statvfs source;

    if (fstatvfs(tree, &source) < 0)
        return fail_errno(err, "examine the source");
    if (((cleared & MOUNT_ATTR_RDONLY) && (source.f_flag & ST_RDONLY)) ||
        ((cleared & MOUNT_ATTR_NOSUID) && (source.f_flag & ST_NOSUID)) ||
        ((cleared & MOUNT_ATTR_NODEV) && (source.f_flag & ST_NODEV)) ||
        ((cleared & MOUNT_ATTR_NOEXEC) && (source.f_flag & ST_NOEXEC)))
        return fail(err, "cannot clear locked flags of its source in a user namespace");
    return true;
}

/* A tmpfs that is not `finished` stays writable for now, because mount points and devices may still have to
 * be made in it. A bind shows the host's files, so it gets all its restrictions before it is attached. */
static bool set_attributes(const struct mount *mount, int tree, bool finished, struct error *err)
{
    const uint64_t postponed = finished ? 0 : MOUNT_ATTR_RDONLY;
    struct mount_attributes top = mount->options.top;
    struct mount_attributes beneath = mount->options.tree;

    top.set &= ~postponed;
    beneath.set &= ~postponed;
    return mount_set_attributes(tree, top, is_cgroup_mount(mount), err) &&
           mount_set_attributes(tree, beneath, true, err);
}

static bool is_filled_in_place(const struct setup *setup, const struct mount *mount)
{
    return text_equal(mount->type, "tmpfs") || shows_v1_cgroups(setup, mount);
}

static bool remount(const struct setup *setup, const struct mount *mount, int *tree, struct error *err)
{
    if (mount->options.data.count > 0)
        return fail(err, "a remount can change flags, but not \"%s\"", mount->options.data.items[0]);
    *tree = rootfs_open(setup->root, mount->destination, err);
    if (*tree >= 0)
        clear_unnamed_flags(mount, *tree);
    return *tree >= 0 && set_attributes(mount, *tree, true, err);
}

static bool attach(const struct setup *setup, const struct mount *mount, int *tree, struct error *err)
{
    if (*tree >= 0 && !mount_order_renew(setup, tree, err))
        return false;
    if (*tree < 0)
        *tree = create_tree(setup, mount, err);
    if (*tree < 0)
        return false;
    if (mount->options.bind && setup->user_namespace >= 0 && !check_keeps_locked_flags(mount, *tree, err))
        return false;
    if (mount->options.bind && setup->user_namespace < 0 && !setup->plan->enforced)
        clear_unnamed_flags(mount, *tree);

    OWNED_FD point = open_mount_point(setup, mount, *tree, err);
    const bool writable_tmpfs = !mount_is_read_only(&mount->options) &&
                                is_on_file_system(*tree, TMPFS_MAGIC) && !is_cgroup_mount(mount);
    return point >= 0 && (!mount->options.copy_up || copy_up(setup, point, *tree, err)) &&
           set_attributes(mount, *tree, !is_filled_in_place(setup, mount), err) &&
           bind_masks_pin_directories(setup, mount, *tree, point, err) && tree_attach(*tree, point, err) &&
           (!shows_v1_cgroups(setup, mount) || cgroup_view_fill(setup, *tree, err)) &&
           mount_set_propagation(*tree, mount->options.propagation.flags, err) &&
           (!writable_tmpfs || report_tmpfs(setup, *tree, err));
}

bool mounts_attach(struct setup *setup, struct error *err)
{
    FOR_EACH (mount, setup->config->mounts)
        if (!(mount->options.remount ? remount : attach)(setup, mount, tree_of(setup, mount), err))
            return fail_mounting(mount, err);
    return true;
}

bool mounts_finish(const struct setup *setup, struct error *err)
{
    FOR_EACH (mount, setup->config->mounts) {
        const int tree = *tree_of(setup, mount);
        const bool postponed = shows_v1_cgroups(setup, mount) ||
                               (is_filled_in_place(setup, mount) && mount_is_read_only(&mount->options));

        if (postponed && !set_attributes(mount, tree, true, err))
            return fail_within(err, "mount %s", mount->destination);
    }
    return true;
}
