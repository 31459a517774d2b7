/* From the kernel's start of init to a machine that can start a process. */
#include "cmd/agent/microvm/microvm.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "libcontainer-c/linux/cgroup.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/rootfs.h"
#include "libcontainer-c/protocol/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TREE_PLACE "/tree"
#define LINK_DEVICE "/dev/vport0p1"

enum { DEVICE_PATIENCE_MS = 60000, MAX_OPEN_FILES = 1 << 20 };

static bool mount_at(const char *path, const char *type, const char *source, struct error *err)
{
    OWNED_FD root = open("/", O_PATH | O_CLOEXEC);
    OWNED_FD point = rootfs_make(root, path, NODE_DIRECTORY, err);
    OWNED_FD tree = point < 0 ? -1 : tree_create(type, source, (string_list){0}, err);

    return tree >= 0 && tree_attach(tree, point, err);
}

/* No container could pivot away from the initramfs itself, but from a bind of it. */
static bool leave_initramfs(struct error *err)
{
    OWNED_FD top = open("/", O_PATH | O_CLOEXEC);
    OWNED_FD root = tree_clone(top, false, err);

    return root >= 0 && tree_attach(root, top, err) &&
           ((fchdir(root) == 0 && chroot(".") == 0) || fail_errno(err, "leave the initramfs"));
}

/* Their names put them in order. A kernel that has them built in comes with none. */
bool modules_load(const char *directory, struct error *err)
{
    OWNED_ARENA arena = {0};
    string_list names = {0};

    if (!directory_list(&arena, AT_FDCWD, directory, LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names) {
        OWNED_FD module = open(arena_format(&arena, "%s/%s", directory, *name), O_RDONLY | O_CLOEXEC);

        if (module < 0 || (syscall(SYS_finit_module, module, "", 0) < 0 && errno != EEXIST))
            return fail_errno(err, "load the module %s, which must be this kernel's", *name);
    }
    return true;
}

/* The port appears, and is then connected, some time after its driver is loaded. */
static int open_link(struct error *err)
{
    struct backoff backoff = {.deadline_ms = clock_now_ms() + DEVICE_PATIENCE_MS};
    OWNED_FD port = -1;

    do {
        struct pollfd state = {port >= 0 ? port : (port = open(LINK_DEVICE, O_RDWR | O_NONBLOCK | O_CLOEXEC)),
                               0, 0};

        if (port >= 0 && poll(&state, 1, 0) == 0)
            return fd_take(&port);
    } while (backoff_wait(&backoff));
    fail(err, "%s did not appear", LINK_DEVICE);
    return -1;
}

static bool mount_tree(struct error *err)
{
    if (!mount_at(TREE_PLACE, "virtiofs", TREE_TAG, err))
        return false;

    OWNED_FD tree = open(TREE_PLACE, O_PATH | O_CLOEXEC);
    return mount_set_attributes(tree, (struct mount_attributes){.set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV},
                                false, err) &&
           (fchdir(tree) == 0 || fail_errno(err, "enter " TREE_PLACE));
}

/* The host may stop the machine at any moment, and then what is not written back is lost. */
static bool write_back_soon(struct error *err)
{
    return file_set(AT_FDCWD, "/proc/sys/vm/dirty_expire_centisecs", "50", err) &&
           file_set(AT_FDCWD, "/proc/sys/vm/dirty_writeback_centisecs", "50", err);
}

int microvm_boot(struct error *err)
{
    const bool ready = leave_initramfs(err) && mount_at("/dev", "devtmpfs", "dev", err) &&
                       mount_at("/proc", "proc", "proc", err) &&
                       mount_at(CGROUP_ROOT, "cgroup2", "cgroup2", err) &&
                       modules_load("/modules/always", err) && mount_tree(err) && write_back_soon(err) &&
                       loopback_bring_up(err) &&
                       (setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_OPEN_FILES, MAX_OPEN_FILES}) == 0 ||
                        fail_errno(err, "raise the limit on open files"));

    return ready ? open_link(err) : -1;
}
