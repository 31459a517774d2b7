/* Stores indexes between queries, in a private directory beside the log. Each is named after its log file's
 * inode, which rotation does not change. Only queries write indexes, so the directory may be deleted at any
 * time, and the release that wrote the log does not matter. */
#pragma once

#include "libcontainer-c/audit/index.h"

#include <sys/stat.h>

const char *index_directory_path(struct arena *arena, const char *log);

/* Returns -1 unless the directory belongs to the caller and is closed to others. With `create`, a missing
 * directory is made. */
int index_directory_open(const char *log, bool create, struct error *err);

/* An open file of the log. */
struct indexed_file {
    int fd;
    struct stat status;
};

const char *index_file_name(struct arena *arena, const struct stat *status);

/* Returns an empty index if the stored one is missing, damaged, of another version, or out of step with the
 * file. */
struct log_index index_load(struct arena *arena, int directory, const struct indexed_file *file);
MUST_CHECK bool index_save(int directory, const struct indexed_file *file, const struct log_index *index,
                           struct error *err);

/* Removes the index of a log file that is about to be deleted. */
void index_forget(const char *log, const char *path);

/* Removes every index but those with these names. */
void index_keep_only(int directory, string_list names);
