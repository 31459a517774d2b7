/* Counts the bytes and files in a directory tree, however deep, while the workload may be changing it. */
#include "libcontainer-c/storage/disk_usage.h"

#include "base/fd.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Directories down to this depth stay open while the walk is beneath them. Deeper ones are closed and later
 * reopened through "..", so that a very deep tree cannot exhaust the descriptors. */
enum { MAX_HELD_DEPTH = 64 };

struct file_id {
    uint64_t inode;
    uint32_t major, minor;
};

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct file_id));
}

bool disk_count_is_new(struct disk_count *count, const struct statx *file)
{
    const struct file_id id = {file->stx_ino, file->stx_dev_major, file->stx_dev_minor};

    if (tfind(&id, &count->seen, compare_ids))
        return false;

    /* If memory runs out the file is not remembered and may be counted twice, which errs on the safe side. */
    struct file_id *kept = malloc(sizeof *kept);
    if (kept && !tsearch(memcpy(kept, &id, sizeof id), &count->seen, compare_ids))
        free(kept);
    return true;
}

void disk_count_end(struct disk_count *count)
{
    tdestroy(count->seen, free);
    count->seen = NULL;
}

bool disk_count_goes_on(const struct disk_count *count, struct error *err)
{
    if (!count->go_on || count->go_on(count->context))
        return true;
    errno = ECANCELED;
    return fail_errno(err, "count files");
}

/* Returns whether errno is one to expect in a live tree, where a file may be deleted, or replaced by one of
 * another kind, while it is counted. */
static bool tolerate(struct disk_count *count, struct error *err)
{
    count->partial |= errno == EACCES;
    return errno == EACCES || errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ESTALE ||
           fail_errno(err, "count files");
}

/* A directory that the walk has found and not yet left. */
struct directory {
    struct directory *parent;
    struct directory *unvisited; /* the first subdirectory still to visit; `next` links the rest */
    struct directory *next;
    size_t depth;
    int fd;
    dev_t device; /* device and inode are noted if `fd` is closed early */
    ino_t inode;
    char name[];
};

static bool note_subdirectory(struct directory *parent, const char *name, struct error *err)
{
    const size_t size = strlen(name) + 1;
    struct directory *found = malloc(sizeof *found + size);

    if (!found)
        return fail_errno(err, "count files");
    *found =
        (struct directory){.parent = parent, .next = parent->unvisited, .depth = parent->depth + 1, .fd = -1};
    memcpy(found->name, name, size);
    parent->unvisited = found;
    return true;
}

/* `name` is "" for the top of the tree, in which case `parent` itself is counted. */
static bool count_entry(struct disk_count *count, struct directory *parent, const char *name,
                        struct disk_usage *usage, struct error *err)
{
    struct statx file;

    if (!disk_count_goes_on(count, err))
        return false;
    if (statx(parent->fd, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
              STATX_TYPE | STATX_NLINK | STATX_INO | STATX_BLOCKS, &file) < 0)
        return tolerate(count, err);
    if (*name && (file.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return true;
    usage->of[DISK_FILES]++;
    if (S_ISDIR(file.stx_mode) || file.stx_nlink <= 1 || disk_count_is_new(count, &file))
        usage->of[DISK_BYTES] += (int64_t)file.stx_blocks * S_BLKSIZE;
    return !S_ISDIR(file.stx_mode) || note_subdirectory(parent, *name ? name : ".", err);
}

static bool count_entries(struct disk_count *count, struct directory *directory, struct disk_usage *usage,
                          struct error *err)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    struct dirent64 buffer[128];
    ssize_t length;

    directory->fd = openat(directory->parent->fd, directory->name, flags);
    if (directory->fd < 0)
        return tolerate(count, err);
    while ((length = getdents64(directory->fd, buffer, sizeof buffer)) > 0)
        for (ssize_t offset = 0; offset < length;) {
            const struct dirent64 *entry = (const void *)((const char *)buffer + offset);

            if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..") &&
                !count_entry(count, directory, entry->d_name, usage, err))
                return false;
            offset += entry->d_reclen;
        }
    return length == 0 || tolerate(count, err);
}

static void close_if_deep(struct directory *directory)
{
    struct stat status;

    if (directory->depth <= MAX_HELD_DEPTH || fstat(directory->fd, &status) < 0)
        return;
    directory->device = status.st_dev;
    directory->inode = status.st_ino;
    fd_close(&directory->fd);
}

/* If the child has been moved meanwhile, ".." is another directory, and the parent stays closed. */
static void reopen_parent(struct disk_count *count, const struct directory *child)
{
    OWNED_FD fd = openat(child->fd, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct directory *parent = child->parent;
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_dev == parent->device &&
        status.st_ino == parent->inode)
        parent->fd = fd_take(&fd);
    else
        count->partial = true;
}

/* Walks depth first, without recursion. After a failure, and beneath a directory that could not be reopened,
 * the loop goes on only to free the entries that it had queued. */
bool disk_count_tree(struct disk_count *count, int top, struct disk_usage *usage, struct error *err)
{
    struct directory start = {.fd = top};
    bool counted = count_entry(count, &start, "", usage, err);

    for (struct directory *at = &start; at != &start || at->unvisited;) {
        struct directory *child = at->unvisited;

        if (child) {
            at->unvisited = child->next;
            counted = counted && (at->fd < 0 || count_entries(count, child, usage, err));
            if (child->unvisited)
                close_if_deep(at);
            at = child;
        } else {
            child = at;
            at = child->parent;
            if (counted && at->fd < 0 && child->fd >= 0)
                reopen_parent(count, child);
            fd_close(&child->fd);
            free(child);
        }
    }
    return counted;
}
