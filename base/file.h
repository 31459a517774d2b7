/* Whole files and directories, named relative to a directory's descriptor (or AT_FDCWD). */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct bytes {
    char *data; /* followed by a NUL */
    size_t length;
};

/* Reads to the end. More than `most` bytes is an error with code EFBIG. `name` is for messages. */
MUST_CHECK bool file_read_fd(struct arena *arena, int fd, const char *name, size_t most, struct bytes *out,
                             struct error *err);
MUST_CHECK bool file_read(struct arena *arena, int directory, const char *path, size_t most,
                          struct bytes *out, struct error *err);

/* Returns a sealed memfd that holds `content` and is positioned at its start, or -1. */
int file_in_memory(const char *name, struct bytes content, struct error *err);

/* Writes `value` to an existing file in a single write, as the files of procfs and cgroups require. */
MUST_CHECK bool file_set(int directory, const char *path, const char *value, struct error *err);

/* Writes a temporary file and renames it over `path`, so that readers see the old content or the new, never a
 * part. */
MUST_CHECK bool file_replace(int directory, const char *path, const void *data, size_t length, unsigned mode,
                             struct error *err);

/* Makes a directory and any that are missing above it. */
MUST_CHECK bool directory_make(const char *path, unsigned mode, struct error *err);

/* Removes a directory and its contents, if it exists. Symlinks are not followed, and other mounts are not
 * entered. */
MUST_CHECK bool directory_remove(const char *path, struct error *err);

enum listing { LIST_ALL, LIST_DIRECTORIES };

/* The names in a directory, sorted, without "." and "..". */
MUST_CHECK bool directory_list(struct arena *arena, int directory, const char *path, enum listing which,
                               string_list *names, struct error *err);
