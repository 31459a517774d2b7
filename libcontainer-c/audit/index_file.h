/* Where indexes are kept between queries: a private directory beside the log, with a file for each of the
 * log's. That is named after the inode, which rotation does not change. Writers never add to an index, so it
 * does not matter which release they are of, and the directory may be deleted at any time. */
#pragma once

#include "libcontainer-c/audit/index.h"

#include <sys/stat.h>

const char *index_directory_path(struct arena *arena, const char *log);

/* Returns -1 unless the directory is the caller's alone. With `create`, it is made if need be. */
int index_directory_open(const char *log, bool create, struct error *err);

/* One of the log's files, open. */
struct indexed_file {
    int fd;
    struct stat status;
};

const char *index_file_name(struct arena *arena, const struct stat *status);

/* The index is empty if the stored one is missing, damaged, of another version, or no longer fits the file.
 */
struct log_index index_load(struct arena *arena, int directory, const struct indexed_file *file);
MUST_CHECK bool index_save(int directory, const struct indexed_file *file, const struct log_index *index,
                           struct error *err);

/* Removes the index of a file that is about to leave the log. */
void index_forget(const char *log, const char *path);

/* Removes every index but those with these names. */
void index_keep_only(int directory, string_list names);
