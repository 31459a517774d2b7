/* Maps a baseline, and finds its entries. */
#include "libcontainer-c/storage/baseline.h"

#include "base/fd.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

const char *const baseline_source_places[BASELINE_SOURCES] = {
    [SOURCE_PROJECT] = "",
    [SOURCE_WORKTREE] = ".git",
    [SOURCE_REPOSITORY] = ".git/common",
};

static uint64_t text_offset(const struct baseline_header *header)
{
    return sizeof *header + header->entries * sizeof(struct baseline_entry);
}

static bool is_whole(const struct baseline_header *header, uint64_t size)
{
    return size > sizeof *header && memcmp(header->magic, BASELINE_MAGIC, sizeof header->magic) == 0 &&
           header->entries > 0 && header->entries <= UINT32_MAX && text_offset(header) < size &&
           header->text_length == size - text_offset(header) && ((const char *)header)[size - 1] == '\0';
}

/* Checking every entry here would make each use cost as much as the project is large. The functions below
 * keep within the file instead, whatever an entry says. */
bool baseline_map(int file, struct baseline *baseline, struct error *err)
{
    struct stat status;
    char *mapped = fstat(file, &status) < 0
                       ? MAP_FAILED
                       : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    const struct baseline_header *header = (const void *)mapped;

    if (mapped == MAP_FAILED)
        return fail_errno(err, "map the project's baseline");
    if (!is_whole(header, (uint64_t)status.st_size)) {
        munmap(mapped, (size_t)status.st_size);
        return fail(err, "the project's baseline is damaged, or is of a later release");
    }
    *baseline = (struct baseline){header, (const void *)(header + 1), mapped + text_offset(header)};
    return true;
}

bool baseline_open(int directory, const char *path, struct baseline *baseline, struct error *err)
{
    OWNED_FD file = openat(directory, path, O_RDONLY | O_CLOEXEC);

    return file < 0 ? fail_errno(err, "open %s", path) : baseline_map(file, baseline, err);
}

void baseline_close(struct baseline *baseline)
{
    if (baseline->header)
        munmap((void *)baseline->header, text_offset(baseline->header) + baseline->header->text_length);
    *baseline = (struct baseline){0};
}

static const char *text_at(const struct baseline *baseline, uint64_t offset)
{
    return offset < baseline->header->text_length ? baseline->text + offset : "";
}

const char *baseline_source_path(const struct baseline *baseline, enum baseline_source source)
{
    return text_at(baseline, baseline->header->sources[source]);
}

const char *baseline_name(const struct baseline *baseline, const struct baseline_entry *entry)
{
    return text_at(baseline, entry->name);
}

const char *baseline_path(struct arena *arena, const struct baseline *baseline,
                          const struct baseline_entry *entry)
{
    const char *path = baseline_name(baseline, entry);

    while (entry->parent > 0 && entry->parent < entry - baseline->entries) {
        entry = &baseline->entries[entry->parent];
        path = arena_format(arena, "%s/%s", baseline_name(baseline, entry), path);
    }
    return path;
}

uint32_t baseline_count_children(const struct baseline *baseline, const struct baseline_entry *directory)
{
    return (uint64_t)directory->first_child + directory->children <= baseline->header->entries
               ? directory->children
               : 0;
}

const struct baseline_entry *baseline_child(const struct baseline *baseline,
                                            const struct baseline_entry *directory, const char *name)
{
    for (uint32_t low = 0, high = baseline_count_children(baseline, directory); low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        const struct baseline_entry *child = &baseline->entries[directory->first_child + middle];
        const int order = strcmp(name, baseline_name(baseline, child));

        if (order == 0)
            return child;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

/* Follows `path` from the top, and stops early at an entry that has one of the flags. */
static const struct baseline_entry *descend(const struct baseline *baseline, const char *path, uint32_t flags)
{
    const struct baseline_entry *entry = baseline->entries;
    char name[NAME_MAX + 1];

    while (entry && *path && !(entry->flags & flags)) {
        const size_t length = strcspn(path, "/");

        if (length > NAME_MAX)
            return NULL;
        *(char *)mempcpy(name, path, length) = '\0';
        entry = baseline_child(baseline, entry, name);
        path += length + (path[length] == '/');
    }
    return entry;
}

const struct baseline_entry *baseline_find(const struct baseline *baseline, const char *path)
{
    return descend(baseline, path, 0);
}

bool baseline_is_masked(const struct baseline *baseline, const char *path)
{
    const struct baseline_entry *entry = descend(baseline, path, BASELINE_MASKED);

    return entry && (entry->flags & BASELINE_MASKED);
}

struct bytes baseline_content(const struct baseline *baseline, const struct baseline_entry *entry)
{
    const uint64_t length = baseline->header->text_length;

    if (!(entry->flags & BASELINE_KEPT) || entry->content >= length ||
        entry->content_length >= length - entry->content)
        return (struct bytes){0};
    return (struct bytes){(char *)baseline->text + entry->content, entry->content_length};
}

uint64_t baseline_size(const struct baseline_entry *entry)
{
    return entry->flags & BASELINE_KEPT ? entry->content_length : entry->size;
}

bool baseline_matches(const struct baseline_entry *entry, const struct stat *status)
{
    if ((entry->mode ^ status->st_mode) & S_IFMT)
        return false;
    if (S_ISDIR(entry->mode))
        return true;
    if (entry->size != (uint64_t)status->st_size)
        return false;
    return (entry->flags & BASELINE_OBJECT) ||
           (entry->inode == status->st_ino && entry->mode == status->st_mode &&
            entry->modified_seconds == status->st_mtim.tv_sec &&
            entry->modified_nanoseconds == status->st_mtim.tv_nsec &&
            entry->changed_seconds == status->st_ctim.tv_sec &&
            entry->changed_nanoseconds == status->st_ctim.tv_nsec);
}
