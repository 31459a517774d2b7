/* Moves a file or a tree. As mv does, it copies where it cannot rename: between file systems, such as /tmp
 * and the root, and for a directory of the base. */
#include "cmd/agent/operations/operations.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static bool copy_tree(const char *from, const char *to, struct error *err);

static bool copy_file(const char *from, const char *to)
{
    OWNED_FD source = open(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    OWNED_FD copy = source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

    return copy >= 0 && contents_copy(source, copy);
}

static bool copy_children(const char *from, const char *to, struct error *err)
{
    OWNED_ARENA arena = {0};
    string_list names;

    if (!directory_list(&arena, AT_FDCWD, from, LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names) {
        OWNED_ARENA paths = {0};

        if (!copy_tree(path_resolve(&paths, from, *name), path_resolve(&paths, to, *name), err))
            return false;
    }
    return true;
}

static bool copy_tree(const char *from, const char *to, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct file_entry entry;
    struct stat status;

    if (!entry_read(&arena, from, &entry, err))
        return false;

    const mode_t mode = entry.mode;
    const bool made = lstat(from, &status) == 0 && (S_ISREG(mode)   ? copy_file(from, to)
                                                    : S_ISDIR(mode) ? mkdir(to, S_IRWXU) == 0
                                                    : S_ISLNK(mode) ? symlink(entry.link, to) == 0
                                                                    : mknod(to, mode, status.st_rdev) == 0);
    if (!made)
        return fail_errno(err, "copy %s", from);
    if (S_ISDIR(mode) && !copy_children(from, to, err))
        return false;

    const struct timespec times[] = {status.st_atim, status.st_mtim};
    if (lchown(to, status.st_uid, status.st_gid) < 0 || (!S_ISLNK(mode) && chmod(to, mode & ALLPERMS) < 0) ||
        utimensat(AT_FDCWD, to, times, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "copy the attributes of %s", from);
    return S_ISLNK(mode) || metadata_replace(to, entry.metadata, err);
}

/* The copy gets the destination's name only once it is whole, and the source goes only after that. */
static bool move_by_copying(struct arena *arena, const char *from, const char *to, struct error *err)
{
    char *draft = path_resolve(arena, path_parent(arena, to), ".runcage-move-XXXXXX");
    struct error ignored;

    if (!mkdtemp(draft))
        return fail_errno(err, "move %s to %s", from, to);

    const char *copy = path_resolve(arena, draft, "copy");
    const bool placed =
        copy_tree(from, copy, err) && (rename(copy, to) == 0 || fail_errno(err, "move %s to %s", from, to));
    (void)!tree_remove(draft, &ignored);
    return placed &&
           (tree_remove(from, err) || fail_within(err, "%s is a whole copy, but its source stays", to));
}

bool operate_move(const struct operation *operation, struct error *err)
{
    const char *from = operation->path;
    const char *to = operation->operand;
    struct stat status;

    if (lstat(from, &status) < 0)
        return fail_errno(err, "move %s", from);
    if (!text_is_empty(path_within(to, from)))
        return fail_as(err, EINVAL, "%s cannot be moved into itself", from);
    if (!parents_make(operation, to, err))
        return false;
    if (rename(from, to) == 0)
        return entry_print(to, err);
    if (errno != EXDEV)
        return fail_errno(err, "move %s to %s", from, to);
    return move_by_copying(operation->arena, from, to, err) && entry_print(to, err);
}
