#include "libcontainer-c/warden/disk_usage.h"

#include "base/fd.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Each level takes a descriptor. No path within PATH_MAX is deeper. */
enum { MAX_DEPTH = 2048 };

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

    /* Without memory, the file may be counted twice, which errs on the safe side. */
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

/* A file may go, or be replaced by one of another kind, while it is counted. */
static bool tolerate(struct disk_count *count, struct error *err)
{
    count->partial |= errno == EACCES;
    return errno == EACCES || errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ESTALE ||
           fail_errno(err, "count files");
}

/* `name` is "" for the top, which is `parent` itself. */
static bool count_entry(struct disk_count *count, int parent, const char *name, int depth,
                        struct disk_usage *usage, struct error *err)
{
    struct statx file;

    if (!disk_count_goes_on(count, err))
        return false;
    if (statx(parent, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
              STATX_TYPE | STATX_NLINK | STATX_INO | STATX_BLOCKS, &file) < 0)
        return tolerate(count, err);
    if (depth > 0 && (file.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return true;
    usage->of[DISK_FILES]++;
    if (S_ISDIR(file.stx_mode) || file.stx_nlink <= 1 || disk_count_is_new(count, &file))
        usage->of[DISK_BYTES] += (int64_t)file.stx_blocks * S_BLKSIZE;
    if (!S_ISDIR(file.stx_mode))
        return true;
    if (depth > MAX_DEPTH)
        return fail(err, "directories are nested more than %d deep", MAX_DEPTH);

    OWNED_FD fd = openat(parent, *name ? name : ".", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    bool counted = true;

    if (!directory)
        return tolerate(count, err);
    fd_take(&fd);
    for (const struct dirent *entry; counted && (errno = 0, entry = readdir(directory));)
        counted = text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
                  count_entry(count, dirfd(directory), entry->d_name, depth + 1, usage, err);
    counted = counted && (errno == 0 || tolerate(count, err));
    closedir(directory);
    return counted;
}

bool disk_count_tree(struct disk_count *count, int top, struct disk_usage *usage, struct error *err)
{
    return count_entry(count, top, "", 0, usage, err);
}
