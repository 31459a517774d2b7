/* Creates overlays and their layers, for the root and for the host's trees. */
#include "libcontainer-c/storage/layers.h"

#include "base/fd.h"
#include "libcontainer-c/linux/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/securebits.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <unistd.h>

bool shift_owners(const struct setup *setup, int tree, struct error *err)
{
    return mount_set_id_mapping(tree, setup->user_namespace, false, err) || err->code == EINVAL ||
           err->code == EPERM;
}

/* A rootless caller can chown only to mapped IDs, so its layers keep the caller as their owner. */
bool read_top_owner(const struct setup *setup, int tree, struct stat *top, struct error *err)
{
    if (fstatat(tree, "", top, AT_EMPTY_PATH) < 0)
        return fail_errno(err, "stat a lower layer");
    if (setup->rootless) {
        top->st_uid = (uid_t)-1;
        top->st_gid = (gid_t)-1;
    }
    return true;
}

int make_layer(int directory, const char *name, const struct stat *top)
{
    if (mkdirat(directory, name, 0700) < 0 || fchownat(directory, name, top->st_uid, top->st_gid, 0) < 0 ||
        fchmodat(directory, name, top->st_mode & 07777, 0) < 0)
        return -1;
    return openat(directory, name, O_PATH | O_CLOEXEC);
}

bool attach_layer(int tree, int directory, const char *name, struct error *err)
{
    OWNED_FD point = rootfs_make(directory, name, NODE_DIRECTORY, err);

    return point >= 0 && tree_attach(tree, point, err);
}

bool access_files_as(uint32_t id, struct error *err)
{
    (void)setfsgid(id);
    (void)setfsuid(id);
    return (setgroups(0, NULL) == 0 && (gid_t)setfsgid((gid_t)-1) == id &&
            (uid_t)setfsuid((uid_t)-1) == id) ||
           fail(err, "could not access files as user and group %u", id);
}

bool access_files_as_sandbox_root(const struct setup *setup, struct error *err)
{
    if (!setup->plan->unique_ids)
        return true;

    const int bits = prctl(PR_GET_SECUREBITS, 0, 0, 0, 0);
    if (bits < 0 || prctl(PR_SET_SECUREBITS, bits | SECBIT_NO_SETUID_FIXUP, 0, 0, 0) < 0)
        return fail_errno(err, "keep the capabilities over files");
    return access_files_as(setup->launch->ids.uids.items[0].host_id, err) &&
           (prctl(PR_SET_SECUREBITS, bits, 0, 0, 0) == 0 || fail_errno(err, "reset the securebits"));
}

bool access_files_as_before(const struct setup *setup, struct error *err)
{
    return !setup->plan->unique_ids || access_files_as(0, err);
}

int create_writable_overlay(const struct setup *setup, const char *lower, struct upper_place place,
                            const struct stat *top, struct error *err)
{
    OWNED_FD upper = make_layer(place.directory, place.upper, top);
    OWNED_FD work = upper < 0 ? -1 : make_layer(place.directory, place.work, top);

    if (work < 0)
        return fail_fd_errno(err, "make a folder in scratch");

    const char *data[] = {
        arena_format(setup->arena, "lowerdir=%s", lower),
        arena_format(setup->arena, "upperdir=%s", fd_link(upper).path),
        arena_format(setup->arena, "workdir=%s", fd_link(work).path),
        /* redirect_dir lets the image's directories be renamed, but needs the host's privilege. */
        setup->rootless ? "userxattr" : "redirect_dir=on",
        "index=off",
        "metacopy=off",
        /* xino gives a directory the same inode number in stat and in a listing. The kernel logs a line for
         * each such mount, so it is on only where it matters. */
        setup->plan->has_reaper && !setup->config->root.readonly ? "xino=on" : "xino=off",
        /* This last one is for a layer on disk, whose unmount would otherwise sync the host's whole file
           system. */
        "volatile",
    };
    const string_list options = {data, COUNT_OF(data) - !setup->plan->lasting, 0};
    return tree_create("overlay", "runcage", with_mount_label(setup, options), err);
}
