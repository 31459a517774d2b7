/* Builds a baseline, and chooses the files whose content it keeps. */
#include "libcontainer-c/storage/baseline_draft.h"

#include "base/fd.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MIB (UINT64_C(1) << 20)

/* Copying every file would make the start as slow as `cp`. But a file that is not kept can no longer be read
 * once the host changes it, so a bounded number are kept, the newest first. Git's own files have a budget
 * apart, because a mere `git status` on the host replaces the index. */
struct budget {
    uint64_t files, bytes, largest;
};

static const struct budget for_git = {.files = 2000, .bytes = 128 * MIB, .largest = 128 * MIB};
static const struct budget for_the_rest = {.files = 2000, .bytes = 32 * MIB, .largest = MIB};

static uint64_t add_text(struct baseline_draft *draft, const char *data, size_t length)
{
    const size_t offset = draft->text.count;

    draft->text.count += length + 1;
    if (draft->text.count > draft->text.capacity) {
        char *larger = arena_alloc(draft->arena, draft->text.capacity = 2 * draft->text.count, 1);

        draft->text.items = offset > 0 ? memcpy(larger, draft->text.items, offset) : larger;
    }
    memcpy(draft->text.items + offset, data, length);
    return offset;
}

struct baseline_draft baseline_draft_begin(struct arena *arena, const char *const paths[BASELINE_SOURCES])
{
    struct baseline_draft draft = {.arena = arena, .header.magic = BASELINE_MAGIC};

    for (enum baseline_source source = 0; source < BASELINE_SOURCES; source++) {
        const char *path = paths[source] ? paths[source] : "";

        draft.header.sources[source] = add_text(&draft, path, strlen(path));
    }
    return draft;
}

struct baseline baseline_draft_view(struct baseline_draft *draft)
{
    draft->header.entries = draft->entries.count;
    draft->header.text_length = draft->text.count;
    return (struct baseline){&draft->header, draft->entries.items, draft->text.items};
}

uint32_t baseline_draft_add(struct baseline_draft *draft, uint32_t parent, const char *name,
                            const struct stat *status)
{
    const uint32_t index = (uint32_t)draft->entries.count;
    struct baseline_entry entry = {
        .inode = status->st_ino,
        .size = (uint64_t)status->st_size,
        .modified_seconds = status->st_mtim.tv_sec,
        .modified_nanoseconds = (uint32_t)status->st_mtim.tv_nsec,
        .changed_seconds = status->st_ctim.tv_sec,
        .changed_nanoseconds = (uint32_t)status->st_ctim.tv_nsec,
        .name = add_text(draft, name, strlen(name)),
        .parent = parent,
        .mode = status->st_mode,
    };

    if (index > 0) {
        struct baseline_entry *directory = &draft->entries.items[parent];

        if (directory->children++ == 0)
            directory->first_child = index;
        entry.source = directory->source;
    }
    LIST_PUSH(draft->arena, draft->entries, entry);
    return index;
}

void baseline_draft_keep(struct baseline_draft *draft, uint32_t index, struct bytes content)
{
    struct baseline_entry *entry = &draft->entries.items[index];

    entry->content = add_text(draft, content.data, content.length);
    entry->content_length = content.length;
    entry->flags |= BASELINE_KEPT;
}

/* Entries follow their parents, so one pass reaches any depth. */
static void hide_beneath_hidden(struct baseline_draft *draft)
{
    FOR_EACH (entry, draft->entries) {
        entry->flags |= draft->entries.items[entry->parent].flags & BASELINE_HIDDEN;
        if (entry->flags & BASELINE_HIDDEN)
            entry->children = 0;
    }
}

struct candidate {
    int64_t changed_seconds;
    uint32_t changed_nanoseconds, index;
    bool is_object;
};

/* Git's objects come last: only `git gc` takes one away. */
static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *first = a;
    const struct candidate *second = b;

    if (first->is_object != second->is_object)
        return first->is_object - second->is_object;
    if (first->changed_seconds != second->changed_seconds)
        return first->changed_seconds < second->changed_seconds ? 1 : -1;
    return (int)second->changed_nanoseconds - (int)first->changed_nanoseconds;
}

/* A file that cannot be read is left as it is, and the sandbox gets the same error when it tries. */
static void keep_file(struct baseline_draft *draft, const struct baseline_sources *sources, uint32_t index)
{
    OWNED_ARENA arena = {0};
    const struct baseline baseline = baseline_draft_view(draft);
    const struct baseline_entry *entry = &baseline.entries[index];
    const struct bytes content = {arena_alloc(&arena, entry->size, 1), entry->size};

    if (baseline_read(&baseline, sources, entry, content.data, content.length, 0) >= 0)
        baseline_draft_keep(draft, index, content);
    else if (errno == ESTALE && (entry->flags & BASELINE_GIT_STATE))
        draft->is_torn = true;
}

static void keep_newest(struct baseline_draft *draft, const struct baseline_sources *sources)
{
    struct budget budgets[] = {for_the_rest, for_git};
    LIST(struct candidate) candidates = {0};

    FOR_EACH (entry, draft->entries)
        if (S_ISREG(entry->mode) && !(entry->flags & (BASELINE_KEPT | BASELINE_HIDDEN)))
            LIST_PUSH(draft->arena, candidates,
                      (struct candidate){entry->changed_seconds, entry->changed_nanoseconds,
                                         (uint32_t)(entry - draft->entries.items),
                                         entry->flags & BASELINE_OBJECT});
    if (candidates.count > 1)
        qsort(candidates.items, candidates.count, sizeof *candidates.items, compare_candidates);
    FOR_EACH (candidate, candidates) {
        const struct baseline_entry *entry = &draft->entries.items[candidate->index];
        struct budget *budget = &budgets[(entry->flags & BASELINE_GIT_STATE) != 0];

        if (entry->size == 0)
            baseline_draft_keep(draft, candidate->index, (struct bytes){(char[]){""}, 0});
        if (entry->size == 0 || budget->files == 0 || entry->size > budget->largest ||
            entry->size > budget->bytes)
            continue;
        budget->files--;
        budget->bytes -= entry->size;
        keep_file(draft, sources, candidate->index);
    }
}

int baseline_draft_finish(struct baseline_draft *draft, const struct baseline_sources *sources,
                          struct error *err)
{
    hide_beneath_hidden(draft);
    keep_newest(draft, sources);

    const struct baseline baseline = baseline_draft_view(draft);
    OWNED_FD file = memfd_create("baseline", MFD_CLOEXEC);
    return file >= 0 && fd_write_all(file, baseline.header, sizeof *baseline.header) &&
                   fd_write_all(file, baseline.entries, draft->entries.count * sizeof *baseline.entries) &&
                   fd_write_all(file, baseline.text, draft->text.count)
               ? fd_take(&file)
               : fail_fd_errno(err, "write the baseline");
}
