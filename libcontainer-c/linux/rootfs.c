/* Resolves paths inside a container's root with openat2. */
#include "libcontainer-c/linux/rootfs.h"

#include "base/fd.h"
#include "base/path.h"
#include "libcontainer-c/linux/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_SYMLINKS = 40, MAX_RETRIES = 128 };

static int resolve(int root, const char *path, unsigned flags, uint64_t restrictions)
{
    const uint64_t scope = restrictions & RESOLVE_BENEATH ? 0 : RESOLVE_IN_ROOT;
    const struct open_how how = {.flags = flags | O_CLOEXEC,
                                 .resolve = scope | RESOLVE_NO_MAGICLINKS | restrictions};
    int fd = -1;

    /* openat2 fails with EAGAIN if any rename or mount on the host raced with the resolution of a "..". */
    for (int tries = 0; tries < MAX_RETRIES; tries++) {
        fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
        if (fd >= 0 || errno != EAGAIN)
            break;
    }
    return fd;
}

int rootfs_open(int root, const char *path, struct error *err)
{
    const int fd = resolve(root, path, O_PATH, 0);

    if (fd < 0) {
        fail_errno(err, "open %s", path);
        err->code = err->code == ENOTDIR ? ENOENT : err->code;
    }
    return fd;
}

bool rootfs_has_symlink_in(int root, const char *path)
{
    OWNED_FD fd = resolve(root, path, O_PATH, RESOLVE_NO_SYMLINKS);

    return fd < 0 && errno == ELOOP;
}

int rootfs_open_plainly(int root, const char *path, unsigned flags)
{
    return resolve(root, path, flags, RESOLVE_NO_SYMLINKS);
}

int rootfs_open_listing(int root, const char *path)
{
    return rootfs_open_plainly(root, path, O_RDONLY | O_DIRECTORY);
}

int rootfs_open_host_directory(const char *path)
{
    OWNED_FD root = open("/", O_PATH | O_CLOEXEC);

    return root < 0 ? -1 : rootfs_open_plainly(root, path, O_PATH | O_DIRECTORY);
}

bool rootfs_found_nothing(int code)
{
    return code == ENOENT || code == ENOTDIR || code == ELOOP;
}

bool rootfs_is_left_by(int root, const char *path)
{
    OWNED_FD fd = resolve(root, path, O_PATH, RESOLVE_BENEATH);

    return fd < 0 && errno == EXDEV;
}

static const char *follow_symlinks(struct arena *arena, int root, const char *path, string_list *links)
{
    const char *done = "/";
    char *rest = arena_strdup(arena, path);
    char target[PATH_MAX];

    for (const char *name; (name = strsep(&rest, "/"));) {
        const char *next = path_clean(arena, path_resolve(arena, done, *name ? name : "."));
        OWNED_FD found = resolve(root, next, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
        const ssize_t length = found < 0 ? -1 : readlinkat(found, "", target, sizeof target);

        if (length <= 0) {
            if (errno != ENOENT)
                return NULL;
            done = next;
            continue;
        }
        LIST_PUSH(arena, *links, next);
        if (links->count > MAX_SYMLINKS) {
            errno = ELOOP;
            return NULL;
        }
        done = target[0] == '/' ? "/" : done;
        rest = arena_format(arena, "%.*s/%s", (int)length, target, rest ? rest : "");
    }
    return done;
}

static bool is_directory_or_missing(int root, const char *path)
{
    OWNED_FD fd = resolve(root, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);

    return fd >= 0 || errno == ENOENT;
}

const char *rootfs_locate_directory(struct arena *arena, int root, const char *path, string_list *links)
{
    const char *clean = path_clean(arena, path);

    /* A path such as "/missing/../link" fails with ENOENT before it reaches the link, so the cleaned path is
     * checked too. */
    if (is_directory_or_missing(root, path))
        return strcmp(clean, path) == 0 ? clean : rootfs_locate_directory(arena, root, clean, links);

    const char *real = errno == ELOOP ? follow_symlinks(arena, root, path, links) : NULL;
    return real && is_directory_or_missing(root, real) ? real : NULL;
}

static int make(struct arena *arena, int root, const char *path, enum node_kind kind, int *symlinks_left)
{
    const int found = resolve(root, path, O_PATH, 0);

    if (found >= 0 || errno != ENOENT)
        return found;

    const char *directory_path = path_parent(arena, path);
    const char *leaf = path_leaf(path);
    OWNED_FD directory = strcmp(directory_path, path) == 0
                             ? -1
                             : make(arena, root, directory_path, NODE_DIRECTORY, symlinks_left);
    if (directory < 0)
        return -1;

    if (!*leaf || (kind == NODE_DIRECTORY ? mkdirat(directory, leaf, 0755)
                                          : mknodat(directory, leaf, S_IFREG | 0644, 0)) == 0)
        return resolve(root, path, O_PATH, 0);
    if (errno != EEXIST)
        return -1;

    /* The name exists although it could not be opened. Either it is a dangling symlink, whose target is then
     * created, or another process has only just created it. */
    char *target = arena_alloc(arena, PATH_MAX + 1, 1);
    if (readlinkat(directory, leaf, target, PATH_MAX) <= 0)
        return resolve(root, path, O_PATH, 0);
    errno = ELOOP;
    return --*symlinks_left < 0
               ? -1
               : make(arena, root, path_resolve(arena, directory_path, target), kind, symlinks_left);
}

int rootfs_make(int root, const char *path, enum node_kind kind, struct error *err)
{
    OWNED_ARENA arena = {0};
    int symlinks_left = MAX_SYMLINKS;
    const int fd = make(&arena, root, path, kind, &symlinks_left);

    return fd >= 0 ? fd : fail_fd_errno(err, "create %s", path);
}

bool rootfs_straighten(int root, const char *path, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *directory_path = path_parent(&arena, path);

    if (!rootfs_has_symlink_in(root, path))
        return true;
    if (rootfs_has_symlink_in(root, directory_path))
        return rootfs_straighten(root, directory_path, err);

    OWNED_FD directory = rootfs_open(root, directory_path, err);
    return directory >= 0 &&
           (unlinkat(directory, path_leaf(path), 0) == 0 || fail_errno(err, "replace the symlink %s", path));
}

int rootfs_read_regular(int root, const char *path, struct error *err)
{
    OWNED_FD found = rootfs_open(root, path, err);
    struct stat expected;
    struct stat opened;

    if (found < 0)
        return -1;
    if (fstat(found, &expected) < 0 || !S_ISREG(expected.st_mode) ||
        is_on_file_system(found, PROC_SUPER_MAGIC) || is_on_file_system(found, SYSFS_MAGIC))
        return fail_fd(err, "%s is not a regular file", path);
    /* An O_PATH descriptor cannot be read, and there may be no /proc to reopen it through. So the path is
     * opened again, and checked to be the same file. */
    OWNED_FD fd = resolve(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (fd < 0 || fstat(fd, &opened) < 0)
        return fail_fd_errno(err, "open %s", path);
    if (!same_file(&expected, &opened))
        return fail_fd(err, "%s changed while it was being opened", path);
    return fd_take(&fd);
}
