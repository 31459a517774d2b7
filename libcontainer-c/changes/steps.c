#include "libcontainer-c/changes/steps.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

struct fingerprint fingerprint_of(const struct stat *status)
{
    return (struct fingerprint){status->st_ino, (uint64_t)status->st_size, status->st_mtim.tv_sec,
                                status->st_mtim.tv_nsec, status->st_mode};
}

struct staged_name step_staged_name(const struct journal *journal, enum baseline_source source, size_t number)
{
    struct staged_name staged = {.directory = journal->stagings[source]};

    text_format(staged.name, sizeof staged.name, "%zu", number);
    return staged;
}

static int open_parent(const struct journal *journal, const struct step *step)
{
    OWNED_ARENA arena = {0};
    const char *slash = strrchr(step->path, '/');

    return rootfs_open_plainly(journal->roots[step->source],
                               slash ? arena_strndup(&arena, step->path, (size_t)(slash - step->path)) : ".",
                               O_PATH | O_DIRECTORY);
}

static const char *leaf_of(const struct step *step)
{
    const char *slash = strrchr(step->path, '/');

    return slash ? slash + 1 : step->path;
}

static bool exists(int directory, const char *name)
{
    return fstatat(directory, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_the_same(int directory, const char *name, const struct fingerprint *fingerprint)
{
    OWNED_ARENA arena = {0};
    string_list names = {0};
    struct error unlisted;
    struct stat status;

    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || status.st_ino != fingerprint->inode)
        return false;
    if (S_ISDIR(status.st_mode))
        return directory_list(&arena, directory, name, LIST_ALL, &names, &unlisted) && names.count == 0;

    const struct fingerprint now = fingerprint_of(&status);
    return memcmp(&now, fingerprint, sizeof now) == 0;
}

/* Another directory of that name is left alone. Sets errno on failure. */
static bool change_mode(const struct journal *journal, const struct step *step, uint64_t mode)
{
    OWNED_FD directory = rootfs_open_plainly(journal->roots[step->source], step->path, O_PATH | O_DIRECTORY);
    struct stat status;

    if (directory < 0 || fstat(directory, &status) < 0)
        return false;
    errno = ENOENT;
    return status.st_ino == step->fingerprint.inode && chmod(fd_link(directory).path, mode & ALLPERMS) == 0;
}

static bool fail_as_changed(struct error *err)
{
    fail(err, "it has changed on the host");
    err->code = EEXIST;
    return false;
}

/* An old file is checked after it has been moved, when no program can open it by its name any more. */
bool step_take(const struct journal *journal, const struct step *step, struct error *err)
{
    if (step->kind == STEP_CHMOD)
        return change_mode(journal, step, step->mode) || fail_errno(err, "its mode cannot be changed");

    const struct staged_name staged =
        step_staged_name(journal, step->source, (size_t)(step - journal->steps.items));
    OWNED_FD parent = open_parent(journal, step);
    if (parent < 0)
        return fail_errno(err, "its directory cannot be opened");
    if (step->kind == STEP_PUT)
        return renameat2(staged.directory, staged.name, parent, leaf_of(step), RENAME_NOREPLACE) == 0 ||
               fail_errno(err, "it cannot be put in place");
    if (renameat(parent, leaf_of(step), staged.directory, staged.name) < 0)
        return fail_errno(err, "it cannot be moved aside");
    return is_the_same(staged.directory, staged.name, &step->fingerprint) || fail_as_changed(err);
}

bool step_take_back(const struct journal *journal, const struct step *step, struct error *err)
{
    if (step->kind == STEP_CHMOD)
        return change_mode(journal, step, step->fingerprint.mode) || rootfs_found_nothing(errno) ||
               fail_errno(err, "its mode cannot be put back");

    const struct staged_name staged =
        step_staged_name(journal, step->source, (size_t)(step - journal->steps.items));
    if (staged.directory < 0 || exists(staged.directory, staged.name) == (step->kind == STEP_PUT))
        return true;

    OWNED_FD parent = open_parent(journal, step);
    if (parent < 0 && !rootfs_found_nothing(errno))
        return fail_errno(err, "its directory cannot be opened");
    if (step->kind == STEP_TAKE)
        return parent < 0
                   ? fail_as_changed(err)
                   : renameat2(staged.directory, staged.name, parent, leaf_of(step), RENAME_NOREPLACE) == 0 ||
                         fail_errno(err, "it cannot be put back");
    if (parent < 0 || !exists(parent, leaf_of(step)))
        return true;
    if (!is_the_same(parent, leaf_of(step), &step->fingerprint))
        return fail_as_changed(err);
    return renameat(parent, leaf_of(step), staged.directory, staged.name) == 0 ||
           fail_errno(err, "it cannot be taken back");
}
