#include "libcontainer-c/warden/artifact_target.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Tells a folder of artifacts from one of the caller's, where a new file could be taken for the caller's
 * own. A file system without attributes loses only the means to add to it in a later run. */
#define MARK "user.runcage.artifacts"

static int open_folder(const struct target *target)
{
    return openat(target->parent->fd, target->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool target_claim(struct target *target)
{
    if (target->parent->fd < 0)
        return true;

    OWNED_FD found = open_folder(target);
    if (found < 0)
        return errno == ENOENT;
    if (fgetxattr(found, MARK, NULL, 0) >= 0)
        target->fd = fd_take(&found);
    return target->fd >= 0;
}

bool target_holds(const struct target *target, const char *name)
{
    struct stat status;

    return target->fd >= 0 && fstatat(target->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool make(struct target *target, const struct artifact_order *order)
{
    if (target->fd >= 0)
        return true;
    if (!make(target->parent, order))
        return false;
    if (mkdirat(target->parent->fd, target->name, 0755) < 0)
        return errno == EEXIST && target_claim(target) && target->fd >= 0;

    OWNED_FD made = open_folder(target);
    if (made < 0)
        return false;
    (void)fsetxattr(made, MARK, "", 0, 0);
    if (fchown(made, order->owner, order->group) == 0)
        target->fd = fd_take(&made);
    return target->fd >= 0;
}

int target_create_file(struct target *target, const char *name, const struct artifact_order *order)
{
    OWNED_FD file =
        make(target, order) ? openat(target->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644) : -1;

    if (file < 0 || fchown(file, order->owner, order->group) == 0)
        return fd_take(&file);
    (void)unlinkat(target->fd, name, 0);
    return -1;
}
