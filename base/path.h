/* Paths as text. Nothing here touches a file system. */
#pragma once

#include "base/arena.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Drops ".", ".." and doubled slashes. The result is absolute: a relative path is taken from "/". */
char *path_clean(struct arena *arena, const char *path);

/* `path` itself if it is absolute, else `directory`/`path`. */
char *path_resolve(struct arena *arena, const char *directory, const char *path);

char *path_parent(struct arena *arena, const char *path);
const char *path_leaf(const char *path);

/* For clean paths: what follows `directory` in `path` ("" or "/rest"), or NULL if it is not within it. */
const char *path_within(const char *path, const char *directory);

/* Whether a clean path, or a directory above it, matches. In a pattern, `*`, `?` and `[...]` stay
 * within one name, and the name `**` stands for any number of directories. */
bool path_matches(const char *pattern, const char *path);
bool path_matches_any(string_list patterns, const char *path);
