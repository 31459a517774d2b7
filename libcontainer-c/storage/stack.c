#include "libcontainer-c/storage/stack.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/unix_message.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

/* Their paths and the rootfs's, each like "/proc/self/fd/12345:", fit into the 256 bytes that fsconfig takes.
 */
enum { MAX_LAYERS_IN_FSCONFIG = 11 };

void stack_close(fd_list *layers)
{
    FOR_EACH (layer, *layers)
        fd_close(layer);
}

bool stack_open(struct arena *arena, int store, const struct image_plan *image, const char *place,
                fd_list *layers, struct error *err)
{
    FOR_EACH (layer, image->layers) {
        const int directory = rootfs_open_listing(store, arena_format(arena, "/%s%s", *layer, place));

        if (directory >= 0)
            LIST_PUSH(arena, *layers, directory);
        else if (!*place || (errno != ENOENT && errno != ENOTDIR && errno != ELOOP))
            return fail_errno(err, "open the layer %s/%s%s", image->store, *layer, place);
    }
    return true;
}

/* Before Linux 6.8 all the layers go into one option, for which fsconfig has 256 bytes and mount(2) a page.
 * So this uses mount(2), and names each layer by its descriptor's number alone. */
int stack_mount(fd_list layers, string_list options, const char *point, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD before = open(".", O_PATH | O_CLOEXEC);
    string_list numbers = {0};

    FOR_EACH (layer, layers)
        LIST_PUSH(&arena, numbers, arena_format(&arena, "%d", *layer));

    const char *data = arena_format(&arena, "%s,lowerdir=%s", strings_join(&arena, options, ","),
                                    strings_join(&arena, numbers, ":"));
    if (before < 0 || chdir("/proc/self/fd") < 0 || mount("runcage", point, "overlay", 0, data) < 0 ||
        fchdir(before) < 0)
        return fail_fd_errno(err, "mount an overlay of %zu layers", layers.count);

    OWNED_FD top = open(point, O_PATH | O_CLOEXEC);
    return top >= 0 ? tree_clone(top, false, err) : fail_fd_errno(err, "open the overlay");
}

static bool open_all(struct arena *arena, const struct image_plan *image, const char *rootfs, fd_list *layers,
                     struct error *err)
{
    OWNED_FD store = open(image->store, O_PATH | O_CLOEXEC);
    OWNED_FD bottom = store < 0 ? -1 : open(rootfs, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (bottom < 0)
        return fail_errno(err, "open %s", store < 0 ? image->store : rootfs);
    if (!stack_open(arena, store, image, "", layers, err))
        return false;
    LIST_PUSH(arena, *layers, fd_take(&bottom));
    return true;
}

static int create_view(const struct image_plan *image, const char *rootfs, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_STACK layers = {0};
    string_list paths = {0};

    if (!open_all(&arena, image, rootfs, &layers, err))
        return -1;
    FOR_EACH (layer, layers)
        LIST_PUSH(&arena, paths, arena_strdup(&arena, fd_link(*layer).path));

    const char *options[] = {arena_format(&arena, "lowerdir=%s", strings_join(&arena, paths, ":")),
                             "redirect_dir=follow", "xino=off"};
    return tree_create("overlay", "runcage", STRINGS_OF(options), err);
}

static int mount_view(const struct image_plan *image, const char *rootfs, bool rootless, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_STACK layers = {0};
    const char *options[] = {rootless ? "userxattr" : "redirect_dir=follow", "xino=off"};

    if (unshare(CLONE_NEWNS | (rootless ? CLONE_NEWUSER : 0)) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_fd_errno(err, "make a mount namespace");
    return open_all(&arena, image, rootfs, &layers, err)
               ? stack_mount(layers, STRINGS_OF(options), image->store, err)
               : -1;
}

/* Root makes the view of a few layers directly. Otherwise it takes a mount namespace which the caller must
 * not be left in, so a child does the mounting. */
int stack_view(const struct image_plan *image, const char *rootfs, bool rootless, struct error *err)
{
    OWNED_FD ours = -1;
    OWNED_FD theirs = -1;
    int view = -1;

    if (image->layers.count == 0) {
        view = open(rootfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
        return view >= 0 ? view : fail_fd_errno(err, "open %s", rootfs);
    }
    if (!rootless && image->layers.count <= MAX_LAYERS_IN_FSCONFIG)
        return create_view(image, rootfs, err);
    if (!unix_pair(SOCK_SEQPACKET, &ours, &theirs, err))
        return -1;

    const pid_t child = fork();
    if (child == 0) {
        *err = (struct error){0};
        view = mount_view(image, rootfs, rootless, err);
        _exit(!unix_send(theirs, err, sizeof *err, view));
    }
    if (child < 0)
        return fail_fd_errno(err, "fork");
    fd_close(&theirs);
    if (unix_receive(ours, err, sizeof *err, &view) != (ssize_t)sizeof *err)
        fail(err, "the process that mounts it died");
    (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return view;
}
