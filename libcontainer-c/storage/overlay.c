/* Creates overlays and their layers, for the root and for the host's trees. */
#include "libcontainer-c/storage/layers.h"

#include "base/fd.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/storage/stack.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/securebits.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <unistd.h>

/* These lie in the scratch tmpfs, out of the workload's sight. Each overlay is mounted on top of the one
 * before and is left there, since an unmount would make the start wait for the kernel. */
#define IMAGE_STORE_POINT "images"
#define OVERLAY_POINT "overlay"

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

/* The two directories stay open in `made` for as long as the options name them. */
static bool make_upper(const struct setup *setup, struct upper_place place, const struct stat *top,
                       fd_list *made, string_list *options, struct error *err)
{
    OWNED_FD upper = make_layer(place.directory, place.upper, top);
    OWNED_FD work = upper < 0 ? -1 : make_layer(place.directory, place.work, top);

    if (work < 0)
        return fail_errno(err, "make a folder in scratch");
    LIST_PUSH(setup->arena, *options, arena_format(setup->arena, "upperdir=%s", fd_link(upper).path));
    LIST_PUSH(setup->arena, *options, arena_format(setup->arena, "workdir=%s", fd_link(work).path));
    LIST_PUSH(setup->arena, *made, fd_take(&upper));
    LIST_PUSH(setup->arena, *made, fd_take(&work));

    /* Unmounting a layer on disk would otherwise sync the host's whole file system. */
    if (setup->plan->lasting)
        LIST_PUSH(setup->arena, *options, "volatile");
    return true;
}

static string_list common_options(const struct setup *setup)
{
    const char *data[] = {
        /* redirect_dir lets the image's directories be renamed, but needs the host's privilege. */
        setup->rootless ? "userxattr" : "redirect_dir=on",
        "index=off",
        "metacopy=off",
        /* xino gives a directory the same inode number in stat and in a listing. The kernel logs a line for
         * each such mount, so it is on only where it matters. */
        setup->plan->has_reaper && !setup->config->root.readonly ? "xino=on" : "xino=off",
    };
    string_list options = with_mount_label(setup, STRINGS_OF(data));

    LIST_DETACH(setup->arena, options);
    return options;
}

int create_writable_overlay(const struct setup *setup, const char *lower, struct upper_place place,
                            const struct stat *top, struct error *err)
{
    OWNED_STACK made = {0};
    string_list options = common_options(setup);

    LIST_PUSH(setup->arena, options, arena_format(setup->arena, "lowerdir=%s", lower));
    return make_upper(setup, place, top, &made, &options, err)
               ? tree_create("overlay", "runcage", options, err)
               : -1;
}

/* One ID-mapped mount of the whole store serves all the layers. */
bool attach_image(const struct setup *setup, struct error *err)
{
    const char *path = setup->plan->image.store;
    OWNED_FD store = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    OWNED_FD tree = store < 0 ? fail_fd_errno(err, "open %s", path) : tree_clone(store, false, err);

    if (tree >= 0 && setup->plan->unique_ids &&
        !mount_set_id_mapping(tree, setup->user_namespace, false, err))
        return fail_within(
            err, "%s must be on a file system that can be ID-mapped, such as ext4, XFS or btrfs", path);
    return tree >= 0 && attach_layer(tree, setup->scratch, IMAGE_STORE_POINT, err);
}

int create_stacked_overlay(const struct setup *setup, fd_list layers, const struct upper_place *upper,
                           const struct stat *top, struct error *err)
{
    OWNED_STACK made = {0};
    string_list options = common_options(setup);
    const char *point = arena_format(setup->arena, "%s/" OVERLAY_POINT, fd_link(setup->scratch).path);

    if (mkdirat(setup->scratch, OVERLAY_POINT, 0700) < 0 && errno != EEXIST)
        return fail_fd_errno(err, "make a folder in scratch");
    if (upper && !make_upper(setup, *upper, top, &made, &options, err))
        return -1;

    return stack_mount(layers, options, point, err);
}

int create_image_overlay(const struct setup *setup, const char *place, int bottom,
                         const struct upper_place *upper, const struct stat *top, struct error *err)
{
    struct arena *arena = setup->arena;
    OWNED_FD store = rootfs_open(setup->scratch, IMAGE_STORE_POINT, err);
    OWNED_STACK layers = {0};

    if (store < 0 || !stack_open(arena, store, &setup->plan->image, place, &layers, err))
        return -1;

    fd_list all = layers;
    LIST_DETACH(arena, all);
    if (bottom >= 0)
        LIST_PUSH(arena, all, bottom);
    return !upper && all.count == 1 ? tree_clone(bottom, false, err)
                                    : create_stacked_overlay(setup, all, upper, top, err);
}
