/* A baseline while it is being made. */
#pragma once

#include "libcontainer-c/storage/baseline.h"

struct baseline_draft {
    struct arena *arena;
    struct baseline_header header;
    LIST(struct baseline_entry) entries;
    LIST(char) text;
    bool is_torn; /* one of git's own files changed before it could be kept */
};

/* `paths` has one for each source, or NULL. */
struct baseline_draft baseline_draft_begin(struct arena *arena, const char *const paths[BASELINE_SOURCES]);

/* The result is good until the draft is next changed. */
struct baseline baseline_draft_view(struct baseline_draft *draft);

/* Adds an entry, and returns its index. The first is the top directory. A directory's children must be added
 * together, in order, and after it. They have its source. */
uint32_t baseline_draft_add(struct baseline_draft *draft, uint32_t parent, const char *name,
                            const struct stat *status);

void baseline_draft_keep(struct baseline_draft *draft, uint32_t index, struct bytes content);

/* Keeps the content of the files that the host is most likely to change, and returns the baseline as a file
 * in memory, or -1. */
int baseline_draft_finish(struct baseline_draft *draft, const struct baseline_sources *sources,
                          struct error *err);
