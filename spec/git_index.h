/* Reads git's index, to learn which files are tracked and with what content. Masks need that to keep a
 * repository usable. The format is that of gitformat-index(5), versions 2 to 4, with SHA-1 or SHA-256. */
#pragma once

#include "base/digest.h"
#include "base/file.h"

struct git_entry {
    const char *name;
    size_t flags_at; /* the offset of its flags, which follow the hash of its content */
};

typedef LIST(const struct git_entry) git_entry_span;

struct git_index {
    const char *path; /* the index file's path within the directory that was searched */
    struct bytes content;
    size_t hash_size;
    LIST(struct git_entry) entries;
};

/* Reads `index->content`. False if it is damaged, of a later version, or split over two files. */
MUST_CHECK bool git_index_parse(struct arena *arena, struct git_index *index);

/* The entries for a file, or for all that is in a directory. `name` is relative to the working tree. */
git_entry_span git_index_find(const struct git_index *index, const char *name, bool is_directory);

/* Whether `content` is exactly what the index records for the entry. */
bool git_entry_holds(const struct git_index *index, const struct git_entry *entry, struct bytes content);

/* A hash of what is staged: each entry's name, mode, content and merge stage. */
struct digest git_index_digest(const struct git_index *index);

/* Changes the index's own content, so that just those files are assumed unchanged that `model` says are. */
void git_index_assume_as(struct git_index *index, const struct git_index *model);

/* These change a copy of the index's content. git_index_assume_unchanged does what `git update-index
 * --assume-unchanged` does, and git_index_seal brings the checksum up to date afterwards. */
void git_index_assume_unchanged(struct bytes copy, git_entry_span entries);
void git_index_seal(const struct git_index *index, struct bytes copy);
