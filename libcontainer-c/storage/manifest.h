/* A manifest lists what an upper layer held when it was copied, so that the next copy can leave out all that
 * has not changed. It lasts no longer than its sandbox, and its numbers are in the host's byte order. */
#pragma once

#include "base/file.h"

#include <sys/stat.h>

struct manifest_entry {
    uint64_t inode; /* 0 if the entry must be taken to have changed */
    int64_t changed_seconds, changed_nanoseconds;
    uint64_t name, redirect;        /* offsets in the text */
    uint64_t first_child, children; /* a directory's children are adjacent, in strcmp's order */
    enum entry_kind { ENTRY_FILE, ENTRY_WHITEOUT, ENTRY_DIRECTORY, ENTRY_OPAQUE_DIRECTORY } kind;
};

struct manifest {
    LIST(struct manifest_entry) entries; /* the first is the top directory */
    LIST(char) text;
    string_list layers; /* the stack that shows the upper layer as it was then, the lowest first */
};

/* Returns the text's offset. */
uint64_t manifest_add_text(struct arena *arena, struct manifest *manifest, const char *text);
const char *manifest_text(const struct manifest *manifest, uint64_t offset);

/* Returns NULL if `directory` is NULL, or has no such child. */
const struct manifest_entry *manifest_child(const struct manifest *manifest,
                                            const struct manifest_entry *directory, const char *name);

/* Whether both stand for one file, which nothing has touched in between. */
bool manifest_entry_is_unchanged(const struct manifest_entry *before, const struct manifest_entry *now);

MUST_CHECK bool manifest_write(int directory, const char *name, const struct manifest *manifest,
                               struct error *err);
MUST_CHECK bool manifest_read(struct arena *arena, int directory, const char *name, struct manifest *manifest,
                              struct error *err);
