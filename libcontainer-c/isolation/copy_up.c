/* The mount option tmpcopyup: fills a tmpfs with the files that it is about to cover. No symlink or mount is
 * followed, and only directories, regular files and symlinks are copied. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "libcontainer-c/linux/mount.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { MAX_DEPTH = 128 };

static bool copy_directory(int from, int to, unsigned depth, struct error *err);

static bool copy_file(int from, int to, const char *name)
{
    OWNED_FD source = openat(from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    OWNED_FD copy = source < 0 ? -1 : openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t sent = copy < 0 ? -1 : 1;

    while (sent > 0)
        sent = sendfile(copy, source, NULL, 1 << 30);
    return sent == 0;
}

static bool copy_symlink(int from, int to, const char *name)
{
    char target[PATH_MAX] = "";

    return readlinkat(from, name, target, sizeof target - 1) >= 0 && symlinkat(target, to, name) == 0;
}

static bool copy_child_directory(int from, int to, const char *name, unsigned depth, struct error *err)
{
    OWNED_FD source = openat(from, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    OWNED_FD copy =
        source < 0 || mkdirat(to, name, 0700) < 0 ? -1 : openat(to, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    return copy >= 0 ? copy_directory(source, copy, depth + 1, err) : fail_errno(err, "copy up %s", name);
}

static bool copy_entry(int from, int to, const char *name, unsigned depth, struct error *err)
{
    OWNED_FD entry = openat(from, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    bool is_mount = false;
    struct stat status;

    if (mount_id_of(entry, &is_mount) && is_mount)
        return true;
    if (entry < 0 || fstat(entry, &status) < 0)
        return fail_errno(err, "copy up %s", name);
    if (S_ISDIR(status.st_mode) && !copy_child_directory(from, to, name, depth, err))
        return false;
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return true;
    if ((S_ISREG(status.st_mode) && !copy_file(from, to, name)) ||
        (S_ISLNK(status.st_mode) && !copy_symlink(from, to, name)) ||
        fchownat(to, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW) < 0 ||
        (!S_ISLNK(status.st_mode) && fchmodat(to, name, status.st_mode & 07777, 0) < 0))
        return fail_errno(err, "copy up %s", name);
    return true;
}

static bool copy_directory(int from, int to, unsigned depth, struct error *err)
{
    OWNED_ARENA arena = {0};
    string_list names = {0};

    if (depth > MAX_DEPTH)
        return fail(err, "copy up: folders are nested more than %d deep", MAX_DEPTH);
    if (!directory_list(&arena, from, ".", LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names)
        if (!copy_entry(from, to, *name, depth, err))
            return false;
    return true;
}

/* The masks are not in place yet, so a copy could expose a file that is to be hidden. Under enforcement,
 * therefore, only the image is copied from, and never a bind or /proc that a symlink leads to. */
bool copy_up(const struct setup *setup, int from, int to, struct error *err)
{
    struct stat root;
    struct stat covered;

    if (fstat(setup->root, &root) < 0 || fstat(from, &covered) < 0)
        return fail_errno(err, "copy up");
    return (setup->plan->enforced && covered.st_dev != root.st_dev) || copy_directory(from, to, 0, err);
}
