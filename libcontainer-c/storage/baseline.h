/* A baseline records what a project's directory held when a sandbox started from it. It is one file, which is
 * mapped and not parsed, so that opening it and finding a path cost the same for any size of project:
 *
 *     header | entries | text: names, the targets of links, and the content of the files that are kept
 *
 * The numbers are in the host's byte order. Paths are relative to the project's top, whose own path is "". */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/file.h"

#include <sys/stat.h>
#include <sys/types.h>

#define BASELINE_MAGIC "runcage-base-v1"

/* The directories of the host's that the entries come from. Only a linked git worktree has the last two,
 * which the sandbox sees at the paths in baseline_source_places. The host has a mere file at `.git` then. */
enum baseline_source { SOURCE_PROJECT, SOURCE_WORKTREE, SOURCE_REPOSITORY, BASELINE_SOURCES };

extern const char *const baseline_source_places[BASELINE_SOURCES];

enum baseline_flag {
    /* The sandbox does not see it: a secret, a socket, a device or a FIFO. Nor does it see
     * anything beneath. */
    BASELINE_HIDDEN = 1 << 0,

    /* The sandbox sees `content`, which is not what the host's file holds. */
    BASELINE_SUBSTITUTE = 1 << 1,

    /* `content` is set. It always is for a symlink and for a substitute. */
    BASELINE_KEPT = 1 << 2,

    /* A git object. Its name fixes its content, and git touches it without changing that. */
    BASELINE_OBJECT = 1 << 3,

    /* Any other file in a git directory, outside the directory of objects. */
    BASELINE_GIT_STATE = 1 << 4,

    /* Nothing that a sandbox writes at or beneath such a path counts as a change. */
    BASELINE_MASKED = BASELINE_HIDDEN | BASELINE_SUBSTITUTE,
};

struct baseline_entry {
    uint64_t inode, size; /* these, the times and the mode are the host's */
    int64_t modified_seconds, changed_seconds;
    uint32_t modified_nanoseconds, changed_nanoseconds;
    uint64_t name, content, content_length; /* `name` and `content` are offsets in the text */
    uint32_t parent, first_child, children; /* a directory's children are adjacent, in strcmp's order */
    uint32_t mode;
    uint32_t flags, source;
};

struct baseline_header {
    char magic[16];
    uint64_t entries, text_length;
    uint64_t sources[BASELINE_SOURCES]; /* real paths, as offsets in the text; "" for an unused one */
};

struct baseline {
    const struct baseline_header *header; /* NULL if it is not open */
    const struct baseline_entry *entries; /* the first is the top directory */
    const char *text;
};

/* Neither keeps a descriptor. baseline_close accepts a zeroed baseline. */
MUST_CHECK bool baseline_map(int file, struct baseline *baseline, struct error *err);
MUST_CHECK bool baseline_open(int directory, const char *path, struct baseline *baseline, struct error *err);
void baseline_close(struct baseline *baseline);

const char *baseline_source_path(const struct baseline *baseline, enum baseline_source source);
const char *baseline_name(const struct baseline *baseline, const struct baseline_entry *entry);
const char *baseline_path(struct arena *arena, const struct baseline *baseline,
                          const struct baseline_entry *entry);

uint32_t baseline_count_children(const struct baseline *baseline, const struct baseline_entry *directory);

/* Both return NULL if there is no such entry. They do return hidden ones, and follow no link. */
const struct baseline_entry *baseline_child(const struct baseline *baseline,
                                            const struct baseline_entry *directory, const char *name);
const struct baseline_entry *baseline_find(const struct baseline *baseline, const char *path);

/* Whether the path, or a directory above it, is BASELINE_MASKED. */
bool baseline_is_masked(const struct baseline *baseline, const char *path);

/* The data is NULL unless the entry is BASELINE_KEPT. A NUL follows it, and it cannot be written to. */
struct bytes baseline_content(const struct baseline *baseline, const struct baseline_entry *entry);

/* Whether `status` is that of the very file that was recorded, untouched. A directory need only be one. */
bool baseline_matches(const struct baseline_entry *entry, const struct stat *status);

/* The rest reach the host's files, through a descriptor for each source, or -1. */
struct baseline_sources {
    int directories[BASELINE_SOURCES];
};

#define NO_BASELINE_SOURCES ((struct baseline_sources){{-1, -1, -1}})

/* A source that is gone is no failure: all its files have changed. */
MUST_CHECK bool baseline_sources_open(const struct baseline *baseline, struct baseline_sources *sources,
                                      struct error *err);
void baseline_sources_close(struct baseline_sources *sources);

/* Opens the host's file with O_PATH, following no link. Returns -1 and sets errno on failure. */
int baseline_locate(const struct baseline *baseline, const struct baseline_sources *sources,
                    const struct baseline_entry *entry);

/* Reads a part of a regular file as the sandbox first saw it, and returns the length. It returns -1 and sets
 * errno on failure, to ESTALE if the file is not kept and has changed on the host. */
ssize_t baseline_read(const struct baseline *baseline, const struct baseline_sources *sources,
                      const struct baseline_entry *entry, void *buffer, size_t length, uint64_t offset);

/* The size that the sandbox sees. */
uint64_t baseline_size(const struct baseline_entry *entry);

/* Whether the host still has the entry as it was recorded. A kept file that was touched, or saved again with
 * the same content and mode, counts as unchanged. */
bool baseline_is_unchanged(const struct baseline *baseline, const struct baseline_sources *sources,
                           const struct baseline_entry *entry);

/* Lists the files that a sandbox can no longer read, because they are not kept and have changed on the host.
 * This looks at every file that is not kept. */
MUST_CHECK bool baseline_list_stale(struct arena *arena, const struct baseline *baseline, string_list *paths,
                                    struct error *err);
