/* The stored form of an index, and the checks that it still describes its log file. */
#include "libcontainer-c/audit/index_file.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/path.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define FORMAT "runcage index 1"

enum { FINGERPRINT_BYTES = 4096, MAX_INDEX_BYTES = 1 << 30 };

/* The header is followed by the three lists of `struct log_index`, in this machine's memory layout. */
struct header {
    char format[16];
    char checksum[64];    /* a hash of the rest of the file; it exposes a torn write, so no fsync is needed */
    char fingerprint[64]; /* a hash of the last indexed bytes, which depend on the whole chain before them */
    struct timespec modified;
    uint64_t bytes, blocks, open_starts, unmatched_ends;
};

/* The name starts with a dot, so that a glob for the rotated files (LOG.*) does not match it. */
const char *index_directory_path(struct arena *arena, const char *log)
{
    return arena_format(arena, "%s/.%s.index", path_parent(arena, log), path_leaf(log));
}

int index_directory_open(const char *log, bool create, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *path = index_directory_path(&arena, log);
    struct stat status;

    if (create && !directory_make(path, 0700, err))
        return -1;

    OWNED_FD directory = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0 || fstat(directory, &status) < 0)
        return fail_fd_errno(err, "open %s", path);
    if (status.st_uid != geteuid() || (status.st_mode & 077))
        return fail_fd(err, "%s is not private (delete it)", path);
    return fd_take(&directory);
}

const char *index_file_name(struct arena *arena, const struct stat *status)
{
    return arena_format(arena, "%ju", (uintmax_t)status->st_ino);
}

static struct digest fingerprint_of(int fd, uint64_t end)
{
    char last[FINGERPRINT_BYTES];
    const size_t length = MIN(end, sizeof last);
    const ssize_t got = pread(fd, last, length, (off_t)(end - length));

    return digest_of(last, got < 0 ? 0 : (size_t)got);
}

static struct digest checksum_of(struct bytes stored)
{
    const size_t start = offsetof(struct header, fingerprint);

    return digest_of(stored.data + start, stored.length - start);
}

static size_t stored_size(const struct header *header)
{
    return sizeof *header + header->blocks * sizeof(struct index_block) +
           header->open_starts * sizeof(struct open_start) + header->unmatched_ends * sizeof(uint64_t);
}

/* Whether the stored index still describes the file. A log only grows, so a file with a new modification time
 * and the same size has been edited. */
static bool fits(const struct header *header, const struct indexed_file *file)
{
    const uint64_t size = (uint64_t)file->status.st_size;

    return (size > header->bytes ||
            (size == header->bytes && file->status.st_mtim.tv_sec == header->modified.tv_sec &&
             file->status.st_mtim.tv_nsec == header->modified.tv_nsec)) &&
           memcmp(header->fingerprint, fingerprint_of(file->fd, header->bytes).hex,
                  sizeof header->fingerprint) == 0;
}

static void *take_list(struct arena *arena, const char **next, size_t count, size_t size)
{
    void *items = memcpy(arena_alloc(arena, count + 1, size), *next, count * size);

    *next += count * size;
    return items;
}

struct log_index index_load(struct arena *arena, int directory, const struct indexed_file *file)
{
    OWNED_ARENA scratch = {0};
    struct log_index index = {0};
    struct header header;
    struct bytes stored;
    struct error absent;

    if (directory < 0 ||
        !file_read(&scratch, directory, index_file_name(&scratch, &file->status), MAX_INDEX_BYTES, &stored,
                   &absent) ||
        stored.length < sizeof header)
        return index;
    memcpy(&header, stored.data, sizeof header);
    if (memcmp(header.format, FORMAT, sizeof header.format) != 0 || stored_size(&header) != stored.length ||
        memcmp(header.checksum, checksum_of(stored).hex, sizeof header.checksum) != 0 || !fits(&header, file))
        return index;

    const char *next = stored.data + sizeof header;
    index.bytes = header.bytes;
    index.blocks.count = header.blocks;
    index.blocks.items = take_list(arena, &next, header.blocks, sizeof *index.blocks.items);
    index.open_starts.count = header.open_starts;
    index.open_starts.items = take_list(arena, &next, header.open_starts, sizeof *index.open_starts.items);
    index.unmatched_ends.count = header.unmatched_ends;
    index.unmatched_ends.items =
        take_list(arena, &next, header.unmatched_ends, sizeof *index.unmatched_ends.items);
    return index;
}

static char *put_list(char *next, const void *items, size_t count, size_t size)
{
    return count > 0 ? mempcpy(next, items, count * size) : next;
}

bool index_save(int directory, const struct indexed_file *file, const struct log_index *index,
                struct error *err)
{
    OWNED_ARENA arena = {0};
    struct header header = {
        .format = FORMAT,
        .modified = file->status.st_mtim,
        .bytes = index->bytes,
        .blocks = index->blocks.count,
        .open_starts = index->open_starts.count,
        .unmatched_ends = index->unmatched_ends.count,
    };
    const struct bytes stored = {arena_alloc(&arena, stored_size(&header), 1), stored_size(&header)};

    memcpy(header.fingerprint, fingerprint_of(file->fd, index->bytes).hex, sizeof header.fingerprint);

    char *next = mempcpy(stored.data, &header, sizeof header);
    next = put_list(next, index->blocks.items, index->blocks.count, sizeof *index->blocks.items);
    next =
        put_list(next, index->open_starts.items, index->open_starts.count, sizeof *index->open_starts.items);
    put_list(next, index->unmatched_ends.items, index->unmatched_ends.count,
             sizeof *index->unmatched_ends.items);
    memcpy(stored.data + offsetof(struct header, checksum), checksum_of(stored).hex, sizeof header.checksum);
    return file_replace(directory, index_file_name(&arena, &file->status), stored.data, stored.length, 0600,
                        err);
}

void index_forget(const char *log, const char *path)
{
    OWNED_ARENA arena = {0};
    struct error absent;
    OWNED_FD directory = index_directory_open(log, false, &absent);
    struct stat status;

    if (directory >= 0 && stat(path, &status) == 0)
        (void)unlinkat(directory, index_file_name(&arena, &status), 0);
}

/* A name that starts with a dot is a temporary file, which another query may still be writing. It is removed
 * only after an hour. */
void index_keep_only(int directory, string_list names)
{
    OWNED_ARENA arena = {0};
    string_list present = {0};
    struct error unlisted;
    struct stat status;

    if (directory < 0 || !directory_list(&arena, directory, ".", LIST_ALL, &present, &unlisted))
        return;
    FOR_EACH (name, present)
        if (**name == '.' ? fstatat(directory, *name, &status, 0) == 0 && time(NULL) - status.st_mtime > 3600
                          : !strings_contain(names, *name))
            (void)unlinkat(directory, *name, 0);
}
