/* Makes directories and symlinks, and removes trees. */
#include "cmd/agent/operations/operations.h"

#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <unistd.h>

static bool give_to_user(const struct operation *operation, const char *path, int flags, struct error *err)
{
    const struct operation_user *user = operation->user;
    struct stat status;

    /* A change that changes nothing would still show in a watch, and would need a capability. */
    if (fstatat(AT_FDCWD, path, &status, flags) == 0 && status.st_uid == user->uid &&
        status.st_gid == user->gid)
        return true;
    return fchownat(AT_FDCWD, path, user->uid, user->gid, flags) == 0 ||
           fail_errno(err, "change the owner of %s", path);
}

static bool set_time(const struct operation *operation, int flags, struct error *err)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, operation->modified};

    return operation->modified.tv_nsec == UTIME_OMIT ||
           utimensat(AT_FDCWD, operation->path, times, flags) == 0 ||
           fail_errno(err, "change the time of %s", operation->path);
}

bool attributes_apply(const struct operation *operation, struct error *err)
{
    if (operation->mode.set && chmod(operation->path, (mode_t)operation->mode.value) < 0)
        return fail_errno(err, "change the mode of %s", operation->path);
    return set_time(operation, 0, err) && give_to_user(operation, operation->path, 0, err);
}

/* Fails with EEXIST if the directory is there, and with ENOTDIR if something else is. */
static bool make_directory(const struct operation *operation, const char *path, struct error *err)
{
    struct stat status;

    if (stat(path, &status) < 0) {
        if (errno != ENOENT)
            return fail_errno(err, "create %s", path);
        if (!parents_make(operation, path, err))
            return false;
        if (mkdir(path, ACCESSPERMS) == 0)
            return give_to_user(operation, path, 0, err);
        if (errno != EEXIST)
            return fail_errno(err, "create %s", path);
    }
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return fail_as(err, EEXIST, "the directory %s exists already", path);
    return fail_as(err, ENOTDIR, "%s exists, and is not a directory", path);
}

bool parents_make(const struct operation *operation, const char *path, struct error *err)
{
    return make_directory(operation, path_parent(operation->arena, path), err) || err->code == EEXIST;
}

bool operate_mkdir(const struct operation *operation, struct error *err)
{
    return (make_directory(operation, operation->path, err) ||
            (err->code == EEXIST && operation->existing)) &&
           attributes_apply(operation, err) && entry_print(operation->path, err);
}

bool operate_symlink(const struct operation *operation, struct error *err)
{
    const char *path = operation->path;

    if (!parents_make(operation, path, err))
        return false;
    if ((unlink(path) < 0 && errno != ENOENT) || symlink(operation->operand, path) < 0)
        return fail_errno(err, "create the link %s", path);
    return set_time(operation, AT_SYMLINK_NOFOLLOW, err) &&
           give_to_user(operation, path, AT_SYMLINK_NOFOLLOW, err);
}

/* directory_remove will not do here. It stays on one device, and an overlay's files are on several. */
bool tree_remove(const char *path, struct error *err)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOSTAT, NULL);
    bool removed = true;

    if (!walk)
        return fail_errno(err, "remove %s", path);
    for (const FTSENT *found; removed && (errno = 0, found = fts_read(walk));)
        if (found->fts_info != FTS_D && remove(found->fts_accpath) < 0 && errno != ENOENT && errno != ENOTDIR)
            removed = fail_errno(err, "remove %.900s", found->fts_path);
    removed = removed && (errno == 0 || fail_errno(err, "remove %s", path));
    (void)fts_close(walk);
    return removed;
}

bool operate_remove(const struct operation *operation, struct error *err)
{
    if (text_equal(operation->path, "/"))
        return fail_as(err, EINVAL, "the root directory cannot be removed");
    return tree_remove(operation->path, err);
}
