/* Wraps the kernel's descriptor-based mount calls. */
#include "libcontainer-c/linux/mount.h"

#include "base/fd.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

/* This is MNT_DETACH. <sys/mount.h> defines it, but clashes with <linux/mount.h> in some releases of
 * glibc. */
enum { UNMOUNT_LAZILY = 2 };

/* The kernel explains a failure in a message that can be read from the file system context, and that says
 * more than errno does. */
static bool fail_configuring(int context, const char *what, struct error *err)
{
    char said[256] = "";

    fail_errno(err, "%s", what);
    if (read(context, said, sizeof said - 1) > 2)
        fail_within(err, "%.*s", (int)strcspn(said + 2, "\n"), said + 2);
    return false;
}

static bool configure(int context, const char *option, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *key = arena_strndup(&arena, option, strcspn(option, "="));
    const char *value = option[strlen(key)] ? option + strlen(key) + 1 : NULL;

    if (value && value[0] == '"')
        value = arena_strndup(&arena, value + 1, strcspn(value + 1, "\""));
    if (syscall(SYS_fsconfig, context, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, key, value, 0) < 0)
        return fail_configuring(context, arena_format(&arena, "option %s", option), err);
    return true;
}

static bool create_superblock(int context, const char *source, string_list data, struct error *err)
{
    if (!text_is_empty(source) &&
        syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "source", source, 0) < 0)
        return fail_configuring(context, "source", err);
    FOR_EACH (option, data)
        if (!configure(context, *option, err))
            return false;
    return syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0 ||
           fail_configuring(context, "create the file system", err);
}

int tree_create(const char *type, const char *source, string_list data, struct error *err)
{
    OWNED_FD context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);

    if (context < 0)
        return fail_fd_errno(err, "file system type %s", type);
    if (!create_superblock(context, source, data, err))
        return -1;

    const int tree = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    if (tree < 0)
        fail_configuring(context, "mount the file system", err);
    return tree;
}

int tree_clone(int fd, bool recursive, struct error *err)
{
    const unsigned flags =
        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0);
    const int tree = (int)syscall(SYS_open_tree, fd, "", flags);

    return tree >= 0 ? tree : fail_fd_errno(err, "bind");
}

bool tree_attach(int tree, int target, struct error *err)
{
    return syscall(SYS_move_mount, tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) ==
               0 ||
           fail_errno(err, "attach");
}

static bool change(int mount, struct mount_attr attributes, bool recursive)
{
    return syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0), &attributes,
                   sizeof attributes) == 0;
}

bool mount_set_attributes(int mount, struct mount_attributes attributes, bool recursive, struct error *err)
{
    if (!attributes.set && !attributes.clear)
        return true;
    return change(mount, (struct mount_attr){.attr_set = attributes.set, .attr_clr = attributes.clear},
                  recursive) ||
           fail_errno(err, "set mount flags");
}

bool mount_set_read_only(int mount, bool recursive, struct error *err)
{
    return mount_set_attributes(mount, (struct mount_attributes){.set = MOUNT_ATTR_RDONLY}, recursive, err);
}

bool mount_set_propagation(int mount, int flags, struct error *err)
{
    return flags == 0 ||
           change(mount, (struct mount_attr){.propagation = (unsigned)(flags & ~MS_REC)}, flags & MS_REC) ||
           fail_errno(err, "set mount propagation");
}

bool mount_set_id_mapping(int tree, int user_namespace, bool recursive, struct error *err)
{
    return change(tree,
                  (struct mount_attr){.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)user_namespace},
                  recursive) ||
           fail_errno(err, "map the mount's IDs, which its file system must support");
}

uint64_t mount_id_of(int fd, bool *is_root)
{
    struct statx status = {0};
    const bool known = statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &status) == 0;

    if (is_root)
        *is_root = known && (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
    return known ? status.stx_mnt_id : 0;
}

bool mount_detach(const char *path, struct error *err)
{
    return syscall(SYS_umount2, path, UNMOUNT_LAZILY) == 0 || fail_errno(err, "unmount %s", path);
}

bool mount_pivot(int root, struct error *err)
{
    OWNED_FD old_root = open("/", O_PATH | O_CLOEXEC);

    /* Pivoting onto "." stacks the old root on the new, so the rootfs needs no directory to hold it. */
    if (old_root < 0 || fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0)
        return fail_errno(err, "pivot_root");

    /* Unmounts propagate. If any of the old mounts were still shared, detaching it here would unmount it on
     * the host too. */
    if (!mount_set_propagation(old_root, MS_SLAVE | MS_REC, err))
        return false;
    if (fchdir(old_root) < 0 || syscall(SYS_umount2, ".", UNMOUNT_LAZILY) < 0 || chdir("/") < 0)
        return fail_errno(err, "detach the host's root");
    return true;
}

bool is_on_file_system(int fd, long magic)
{
    struct statfs status;

    return fstatfs(fd, &status) == 0 && status.f_type == magic;
}
