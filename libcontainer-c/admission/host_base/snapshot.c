/* Writes the files of a new copy of the host base, and records which of the host's files it depends on. */
#include "libcontainer-c/admission/host_base/snapshot.h"

#include "base/fd.h"
#include "base/path.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Hashing the change time is enough: it changes with a file's content, mode and owner, and with a directory's
 * entries. */
bool snapshot_watch(struct snapshot *snapshot, const char *path, struct stat *status, struct error *err)
{
    if (lstat(path, status) < 0) {
        if (errno_is_trouble(errno))
            return fail_errno(err, "examine %s", path);
        *status = (struct stat){0};
    }

    const uint64_t state[] = {status->st_ino, (uint64_t)status->st_size, (uint64_t)status->st_ctim.tv_sec,
                              (uint64_t)status->st_ctim.tv_nsec,
                              guarded_files_describe(snapshot->guarded, status) != NULL};
    hasher_add(&snapshot->fingerprint, state, sizeof state);
    LIST_PUSH(snapshot->arena, snapshot->watched, path);
    return true;
}

bool snapshot_put_file(const struct snapshot *snapshot, const char *path, struct bytes content, mode_t mode,
                       struct error *err)
{
    OWNED_FD parent = rootfs_make(snapshot->root, path_parent(snapshot->arena, path), NODE_DIRECTORY, err);

    if (parent < 0)
        return false;

    OWNED_FD file = openat(parent, path_leaf(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return (file < 0 ? errno == EEXIST : fd_write_all(file, content.data, content.length)) ||
           fail_errno(err, "write %s into the base", path);
}

bool snapshot_put_link(const struct snapshot *snapshot, const char *path, const char *target,
                       struct error *err)
{
    OWNED_FD parent = rootfs_make(snapshot->root, path_parent(snapshot->arena, path), NODE_DIRECTORY, err);

    return parent >= 0 && (symlinkat(target, parent, path_leaf(path)) == 0 || errno == EEXIST ||
                           fail_errno(err, "link %s in the base", path));
}
