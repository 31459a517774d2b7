/* Creates overlays and their layers, for the root and for the host's trees. */
#include "libcontainer-c/storage/layers.h"

#include "base/fd.h"
#include "libcontainer-c/linux/mount.h"

#include <errno.h>
#include <fcntl.h>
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

int create_writable_overlay(const struct setup *setup, const char *lower, int directory,
                            const struct stat *top, struct error *err)
{
    OWNED_FD upper = make_layer(directory, "upper", top);
    OWNED_FD work = upper < 0 ? -1 : make_layer(directory, "work", top);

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
    };
    return tree_create("overlay", "runcage", with_mount_label(setup, (string_list){data, COUNT_OF(data), 0}),
                       err);
}
