/* tmpcopyup: fills a tmpfs with what it is about to cover. No symlink is followed, and nothing but
 * folders, regular files and symlinks is copied. */
#include "libcontainer-c/backend/native/setup.h"

#include "base/fd.h"
#include "libcontainer-c/linux/mount.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { MOST_DEPTH = 128 };

static bool copy_folder(int from, int to, unsigned depth, struct error *err);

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

static bool copy_child_folder(int from, int to, const char *name, unsigned depth, struct error *err)
{
    OWNED_FD source = openat(from, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    OWNED_FD copy =
        source < 0 || mkdirat(to, name, 0700) < 0 ? -1 : openat(to, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    return copy >= 0 ? copy_folder(source, copy, depth + 1, err) : fail_errno(err, "copy up %s", name);
}

static bool copy_entry(int from, int to, const char *name, unsigned depth, struct error *err)
{
    struct stat status;

    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "copy up %s", name);
    if (S_ISDIR(status.st_mode) && !copy_child_folder(from, to, name, depth, err))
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

static bool copy_folder(int from, int to, unsigned depth, struct error *err)
{
    OWNED_ARENA arena = {0};
    string_list names = {0};

    if (depth > MOST_DEPTH)
        return fail(err, "copy up: folders are nested more than %d deep", MOST_DEPTH);
    if (!folder_list(&arena, from, ".", LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names)
        if (!copy_entry(from, to, *name, depth, err))
            return false;
    return true;
}

bool copy_up(int from, int to, struct error *err)
{
    /* This would read, with every capability, what the masks are about to hide. */
    if (is_on_file_system(from, PROC_SUPER_MAGIC) || is_on_file_system(from, SYSFS_MAGIC))
        return true;
    return copy_folder(from, to, 0, err);
}
