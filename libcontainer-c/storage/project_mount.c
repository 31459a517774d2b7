/* Mounts the layers of a project (project.h), in the entry process. */
#include "libcontainer-c/storage/layers.h"

#include "base/fd.h"
#include "base/result.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "libcontainer-c/isolation/login.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/storage/project.h"
#include "libcontainer-c/storage/project_server.h"
#include "libcontainer-c/storage/stack.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { MISC_MAJOR = 10, FUSE_MINOR = 229, MAX_SETTINGS_BYTES = 1 << 20 };

/* Leaves `owner` alone for root, and for a user who is not there, as whom no command could start anyway. */
static bool find_image_user(const struct setup *setup, struct project_owner *owner)
{
    const char *name = setup->launch->project->image_user;
    const struct setup lookup = {
        .arena = setup->arena, .root = setup->root, .open_script = rootfs_read_regular};
    struct login login;

    if (text_is_empty(name) || !user_find(&lookup, name, &login, &(struct error){0}) || login.user.uid == 0)
        return false;
    *owner = (struct project_owner){login.user.uid, login.user.gid};
    return true;
}

/* The files are the workload's. In a lasting sandbox whose image names no USER other than root, they are
 * `user`'s, to whom users_supply has handed the directory that they cover. */
static bool choose_owner(const struct setup *setup, struct project_owner *owner, struct error *err)
{
    struct stat covered;

    *owner = (struct project_owner){setup->process->user.uid, setup->process->user.gid};
    if (!setup->plan->lasting || find_image_user(setup, owner))
        return ids_on_host(setup, &owner->uid, &owner->gid, err);

    OWNED_FD place = rootfs_open(setup->root, PROJECT_PLACE, err);
    if (place < 0)
        return false;
    if (fstat(place, &covered) < 0)
        return fail_errno(err, "stat " PROJECT_PLACE);
    *owner = (struct project_owner){covered.st_uid, covered.st_gid};
    return true;
}

/* Root makes its own node, as it does for a sandbox's devices, since a service's /dev often has none. */
static int open_fuse_device(const struct setup *setup, int directory, struct error *err)
{
    const int device = setup->rootless ? open("/dev/fuse", O_RDWR | O_CLOEXEC)
                       : mknodat(directory, "fuse", S_IFCHR | 0600, makedev(MISC_MAJOR, FUSE_MINOR)) < 0
                           ? -1
                           : openat(directory, "fuse", O_RDWR | O_CLOEXEC);

    return device >= 0 ? device : fail_fd_errno(err, "it needs FUSE: open /dev/fuse");
}

/* Once the server alone has the device, its death fails every request, and leaves none waiting. */
static int mount_baseline(const struct setup *setup, int directory, struct project_owner owner,
                          struct error *err)
{
    const int server = setup->launch->project->server_link;
    OWNED_FD device =
        result_receive(server, "the project server", err) ? open_fuse_device(setup, directory, err) : -1;
    const char *data[] = {
        arena_format(setup->arena, "fd=%d", device),
        arena_format(setup->arena, "user_id=%u", geteuid()),
        arena_format(setup->arena, "group_id=%u", getegid()),
        "rootmode=40000",
        "allow_other",
        "ro",
    };
    OWNED_FD tree =
        device < 0 ? -1 : tree_create("fuse", "runcage", (string_list){data, COUNT_OF(data), 0}, err);

    if (tree >= 0 && !unix_send(server, &owner, sizeof owner, device))
        return fail_fd_errno(err, "reach the project server");
    fd_close(&device);
    return tree >= 0 && attach_layer(tree, directory, "baseline", err) ? fd_take(&tree) : -1;
}

static bool attach_kept_layers(const struct setup *setup, int directory, fd_list *lowers, struct error *err)
{
    FOR_EACH (path, setup->launch->project->layers) {
        OWNED_FD layer = open(*path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        OWNED_FD tree = layer < 0 ? fail_fd_errno(err, "open %s", *path) : tree_clone(layer, false, err);

        if (tree < 0 || !shift_owners(setup, tree, err) ||
            !attach_layer(tree, directory, arena_format(setup->arena, "layer-%zu", lowers->count), err))
            return false;
        LIST_PUSH(setup->arena, *lowers, fd_take(&tree));
    }
    return true;
}

/* git refuses a repository that is another user's, which the project is for root. It takes this setting only
 * from outside the repository. */
static bool let_git_trust(const struct setup *setup, struct error *err)
{
    static const char setting[] = "[safe]\n\tdirectory = *\n";
    OWNED_FD file = rootfs_read_regular(setup->root, "/etc/gitconfig", err);
    struct bytes old = {arena_strdup(setup->arena, ""), 0};

    if (file < 0 ? err->code != ENOENT
                 : !file_read_fd(setup->arena, file, "/etc/gitconfig", MAX_SETTINGS_BYTES, &old, err))
        return false;
    if (strstr(old.data, setting))
        return true;

    const char *text = arena_format(setup->arena, "%s%s%s", old.data, old.length ? "\n" : "", setting);
    OWNED_FD etc = rootfs_make(setup->root, "/etc", NODE_DIRECTORY, err);
    return etc >= 0 && file_replace(etc, "gitconfig", text, strlen(text), 0644, err);
}

static int lay_over(const struct setup *setup, fd_list lowers, struct error *err)
{
    const bool lasting = setup->plan->lasting;
    OWNED_FD place =
        rootfs_open(setup->scratch, lasting ? "layer/" PROJECT_DIRECTORY : PROJECT_DIRECTORY, err);
    struct stat top;

    if (place < 0 || !read_top_owner(setup, lowers.items[0], &top, err) ||
        (lasting && !(access_files_as_sandbox_root(setup, err) && let_git_trust(setup, err))))
        return -1;

    OWNED_FD overlay =
        create_stacked_overlay(setup, lowers, &(struct upper_place){place, "upper", "work"}, &top, err);
    return overlay >= 0 && (!lasting || access_files_as_before(setup, err)) ? fd_take(&overlay) : -1;
}

static int create_project_tree(const struct setup *setup, struct error *err)
{
    OWNED_FD directory = rootfs_make(setup->scratch, PROJECT_DIRECTORY, NODE_DIRECTORY, err);
    OWNED_STACK lowers = {0};
    struct project_owner owner;

    if (directory < 0 || !choose_owner(setup, &owner, err) ||
        !attach_kept_layers(setup, directory, &lowers, err))
        return -1;

    const int baseline = mount_baseline(setup, directory, owner, err);
    if (baseline < 0)
        return -1;
    LIST_PUSH(setup->arena, lowers, baseline);
    return lay_over(setup, lowers, err);
}

bool project_mount(const struct setup *setup, struct error *err)
{
    const struct mount *mount = config_mount_at(setup->config, PROJECT_PLACE);
    int *tree = &setup->trees[mount - setup->config->mounts.items];

    *tree = create_project_tree(setup, err);
    return *tree >= 0 || fail_within(err, "mount the project at " PROJECT_PLACE);
}
