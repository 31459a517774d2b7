#include "libcontainer-c/storage/layer_copy_entry.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

static bool fail_with(int code)
{
    errno = code;
    return false;
}

bool copy_screen(const struct layer_copy *copy, const char *bytes, size_t length)
{
    return !copy->is_secret || !copy->is_secret(copy->context, bytes, length) || fail_with(EKEYREJECTED);
}

bool copy_charge(struct layer_copy *copy, uint64_t bytes)
{
    if (bytes > copy->room)
        return fail_with(EDQUOT);
    copy->room -= bytes;
    return true;
}

/* A security label belongs to the place where a file lies, and not to the file. */
static bool is_copied(const char *attribute)
{
    return !text_starts_with(attribute, OVERLAY_ATTRIBUTES) && !text_equal(attribute, "security.selinux");
}

static bool copy_attributes(struct layer_copy *copy, int from, int to)
{
    char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    const ssize_t length = flistxattr(from, names, sizeof names);

    if (length < 0 || !copy_screen(copy, names, (size_t)length))
        return false;
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        if (!is_copied(name))
            continue;

        const ssize_t size = fgetxattr(from, name, value, sizeof value);
        if (size < 0 || !copy_screen(copy, value, (size_t)size) || !copy_charge(copy, (uint64_t)size) ||
            fsetxattr(to, name, value, (size_t)size, 0) < 0)
            return false;
    }
    return true;
}

bool copy_clear_attributes(int file)
{
    char names[XATTR_LIST_MAX];
    const ssize_t length = flistxattr(file, names, sizeof names);

    for (const char *name = names; name < names + MAX(length, 0); name += strlen(name) + 1)
        if (is_copied(name) && fremovexattr(file, name) < 0)
            return false;
    return length >= 0;
}

/* What overlayfs has copied up from a base whose owners could not be mapped lies below the range. */
static uint32_t unshifted(const struct layer_copy *copy, uint32_t id)
{
    return id >= copy->id_offset ? id - copy->id_offset : id;
}

static void note_unsynced(struct layer_copy *copy, int file)
{
    const int kept = copy->unsynced_count < MAX_SYNCED_FILES ? fcntl(file, F_DUPFD_CLOEXEC, 0) : -1;

    if (kept >= 0)
        copy->unsynced[copy->unsynced_count++] = kept;
    copy->has_more_unsynced |= kept < 0;
}

/* The owner comes first, because changing it clears setuid bits and capabilities. */
bool copy_metadata(struct layer_copy *copy, int from, int to, const struct stat *status)
{
    note_unsynced(copy, to);
    return fchown(to, unshifted(copy, status->st_uid), unshifted(copy, status->st_gid)) == 0 &&
           copy_attributes(copy, from, to) && fchmod(to, status->st_mode & ALLPERMS) == 0 &&
           futimens(to, (struct timespec[]){status->st_atim, status->st_mtim}) == 0;
}

static bool copy_extent(struct layer_copy *copy, int from, int to, off_t start, off_t end)
{
    const size_t skipped = (size_t)(start % getpagesize()), length = (size_t)(end - start);
    char *map = mmap(NULL, skipped + length, PROT_READ, MAP_SHARED, from, start - (off_t)skipped);

    if (map == MAP_FAILED)
        return false;

    const bool copied = copy_charge(copy, length) && copy_screen(copy, map + skipped, length) &&
                        lseek(to, start, SEEK_SET) == start && fd_write_all(to, map + skipped, length);
    return munmap(map, skipped + length) == 0 && copied;
}

static bool copy_content(struct layer_copy *copy, int from, int to, off_t size)
{
    off_t end = 0;

    while (end < size) {
        const off_t start = lseek(from, end, SEEK_DATA);

        if (start < 0)
            return errno == ENXIO && ftruncate(to, size) == 0;
        end = lseek(from, start, SEEK_HOLE);
        if (end < 0 || !copy_extent(copy, from, to, start, end))
            return false;
    }
    return true;
}

/* A write through a shared mapping changes the file's times only if the page was clean. A lease is refused
 * for a file that anyone can write to, and writing that file out makes its pages clean, except in a tmpfs. */
static bool settle(int file)
{
    const unsigned whole = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    struct statfs place;

    if (fstatfs(file, &place) < 0)
        return false;
    if (fcntl(file, F_SETLEASE, F_RDLCK) == 0)
        return fcntl(file, F_SETLEASE, F_UNLCK) == 0;
    return place.f_type != TMPFS_MAGIC && sync_file_range(file, 0, 0, whole) == 0;
}

static bool copy_file(struct layer_copy *copy, int from, int to, const char *name, const struct stat *status,
                      bool *is_unsettled)
{
    OWNED_FD source = openat(from, name, O_RDONLY | O_NOFOLLOW | O_NOATIME | O_NONBLOCK | O_CLOEXEC);
    OWNED_FD file = source < 0 ? -1 : openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (file < 0)
        return false;
    *is_unsettled = !settle(source);
    return copy_content(copy, source, file, status->st_size) && copy_metadata(copy, source, file, status);
}

static bool copy_symlink(const struct layer_copy *copy, int from, int to, const char *name)
{
    char target[PATH_MAX + 1] = "";
    const ssize_t length = readlinkat(from, name, target, PATH_MAX);

    return length >= 0 && copy_screen(copy, target, (size_t)length) && symlinkat(target, to, name) == 0;
}

bool copy_entry(struct layer_copy *copy, int from, int to, const char *name, const struct stat *status,
                bool *is_unsettled)
{
    const mode_t mode = status->st_mode;

    if (S_ISREG(mode))
        return copy_file(copy, from, to, name, status, is_unsettled);
    if (S_ISCHR(mode) || S_ISBLK(mode))
        return fail_with(EOPNOTSUPP);
    return (S_ISLNK(mode) ? copy_symlink(copy, from, to, name) : mknodat(to, name, mode & S_IFMT, 0) == 0) &&
           fchownat(to, name, unshifted(copy, status->st_uid), unshifted(copy, status->st_gid),
                    AT_SYMLINK_NOFOLLOW) == 0 &&
           (S_ISLNK(mode) || fchmodat(to, name, mode & ALLPERMS, 0) == 0) &&
           utimensat(to, name, (struct timespec[]){status->st_atim, status->st_mtim}, AT_SYMLINK_NOFOLLOW) ==
               0;
}
