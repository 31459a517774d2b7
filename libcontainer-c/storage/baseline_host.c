/* Reads the host's files behind a baseline, and tells whether they still are what was recorded. */
#include "libcontainer-c/storage/baseline.h"

#include "base/fd.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* The paths had no symlink in them when they were recorded. One that has appeared since, perhaps through
 * another sandbox's apply, would lead this sandbox's changes into a directory that it was never given. */
bool baseline_sources_open(const struct baseline *baseline, struct baseline_sources *sources,
                           struct error *err)
{
    *sources = NO_BASELINE_SOURCES;
    for (enum baseline_source source = 0; source < BASELINE_SOURCES; source++) {
        const char *path = baseline_source_path(baseline, source);

        sources->directories[source] = rootfs_open_host_directory(path);
        if (sources->directories[source] < 0 && !rootfs_found_nothing(errno)) {
            baseline_sources_close(sources);
            return fail_errno(err, "open %s", path);
        }
    }
    return true;
}

void baseline_sources_close(struct baseline_sources *sources)
{
    FOR_EACH_IN_ARRAY (directory, sources->directories)
        fd_close(directory);
}

static int open_entry(const struct baseline *baseline, const struct baseline_sources *sources,
                      const struct baseline_entry *entry, unsigned flags)
{
    OWNED_ARENA arena = {0};

    if (entry->source >= BASELINE_SOURCES || sources->directories[entry->source] < 0) {
        errno = ENOENT;
        return -1;
    }

    const char *path = baseline_path(&arena, baseline, entry);
    path += MIN(strlen(path), strlen(baseline_source_places[entry->source]));
    return rootfs_open_plainly(sources->directories[entry->source], *path ? path : ".", flags | O_NOFOLLOW);
}

int baseline_locate(const struct baseline *baseline, const struct baseline_sources *sources,
                    const struct baseline_entry *entry)
{
    return open_entry(baseline, sources, entry, O_PATH);
}

/* Sets errno on failure. `file` is -1 if the open that has just been tried failed. */
static bool check_is_recorded(int file, const struct baseline_entry *entry)
{
    struct stat status;

    if (file < 0 ? !rootfs_found_nothing(errno) : fstat(file, &status) < 0)
        return false;
    errno = ESTALE;
    return file >= 0 && baseline_matches(entry, &status);
}

/* The first check keeps a device that has taken the file's place from being opened. The last one follows the
 * read: a write sets a file's times before its content, so no byte that was read is newer than the entry. */
static ssize_t read_hosts(const struct baseline *baseline, const struct baseline_sources *sources,
                          const struct baseline_entry *entry, void *buffer, size_t length, uint64_t offset)
{
    OWNED_FD found = baseline_locate(baseline, sources, entry);

    if (!check_is_recorded(found, entry))
        return -1;

    OWNED_FD file = open_entry(baseline, sources, entry, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    const ssize_t got = file < 0 ? 0 : TEMP_FAILURE_RETRY(pread(file, buffer, length, (off_t)offset));
    if (got < 0 || !check_is_recorded(file, entry))
        return -1;
    errno = EIO;
    return (size_t)got == length ? got : -1;
}

ssize_t baseline_read(const struct baseline *baseline, const struct baseline_sources *sources,
                      const struct baseline_entry *entry, void *buffer, size_t length, uint64_t offset)
{
    const struct bytes kept = baseline_content(baseline, entry);
    const uint64_t size = baseline_size(entry);

    if ((entry->flags & BASELINE_HIDDEN) || (!kept.data && (entry->flags & BASELINE_KEPT))) {
        errno = EIO;
        return -1;
    }
    if (offset >= size)
        return 0;
    length = MIN(length, size - offset);
    if (!kept.data)
        return read_hosts(baseline, sources, entry, buffer, length, offset);
    memcpy(buffer, kept.data + offset, length);
    return (ssize_t)length;
}

static bool holds(int found, struct bytes kept, mode_t mode)
{
    OWNED_ARENA arena = {0};
    struct bytes now = {arena_alloc(&arena, PATH_MAX, 1), 0};
    struct error unread;

    if (S_ISLNK(mode))
        now.length = (size_t)readlinkat(found, "", now.data, PATH_MAX);
    else if (!file_read(&arena, AT_FDCWD, fd_link(found).path, kept.length, &now, &unread))
        return false;
    return now.length == kept.length && memcmp(now.data, kept.data, kept.length) == 0;
}

/* Content decides where there is some, since two writes within one tick of the clock leave the same times. */
bool baseline_is_unchanged(const struct baseline *baseline, const struct baseline_sources *sources,
                           const struct baseline_entry *entry)
{
    OWNED_FD found = baseline_locate(baseline, sources, entry);
    const struct bytes kept = baseline_content(baseline, entry);
    struct stat status;

    if (found < 0 || fstat(found, &status) < 0)
        return false;
    if (!kept.data || (entry->flags & BASELINE_MASKED))
        return baseline_matches(entry, &status);
    return status.st_mode == entry->mode && holds(found, kept, status.st_mode);
}

bool baseline_list_stale(struct arena *arena, const struct baseline *baseline, string_list *paths,
                         struct error *err)
{
    CLEANUP(baseline_sources_close) struct baseline_sources sources = NO_BASELINE_SOURCES;

    if (!baseline_sources_open(baseline, &sources, err))
        return false;
    for (uint64_t i = 0; i < baseline->header->entries; i++) {
        const struct baseline_entry *entry = &baseline->entries[i];

        if (!S_ISREG(entry->mode) || entry->size == 0 || (entry->flags & (BASELINE_KEPT | BASELINE_HIDDEN)))
            continue;

        OWNED_FD found = baseline_locate(baseline, &sources, entry);
        if (check_is_recorded(found, entry))
            continue;
        if (errno_is_trouble(errno) && errno != ESTALE)
            return fail_errno(err, "examine %s", baseline_path(arena, baseline, entry));
        LIST_PUSH(arena, *paths, baseline_path(arena, baseline, entry));
    }
    return true;
}
