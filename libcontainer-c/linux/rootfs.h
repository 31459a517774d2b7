/* The one place where a path inside a container's root becomes a descriptor. Symlinks are followed as
 * the container would see them, and never out of the root. Failure is -1. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* An O_PATH descriptor. The error's code is ENOENT if nothing is there. */
int rootfs_open(int root, const char *path, struct error *err);

bool rootfs_has_symlink_in(int root, const char *path);

/* Opens a directory for reading, through no symlink. A failure's cause is left in errno. */
int rootfs_open_listing(int root, const char *path);

/* Whether a symlink on the way is absolute, or climbs above the root. */
bool rootfs_is_left_by(int root, const char *path);

/* The path without symlinks of the directory that `path` leads to, or would lead to once that is made. The
 * symlinks on the way are added to `links`. Failure is NULL, with the cause in errno. */
const char *rootfs_locate_directory(struct arena *arena, int root, const char *path, string_list *links);

enum node_kind { NODE_DIRECTORY, NODE_FILE };

/* Like rootfs_open, but first makes what is missing, also behind a dangling symlink. */
int rootfs_make(int root, const char *path, enum node_kind kind, struct error *err);

/* Makes `path` lead through directories alone, by removing any symlink on the way. For a root that is ours
 * to change. */
MUST_CHECK bool rootfs_straighten(int root, const char *path, struct error *err);

/* Opens a file for reading if it is a regular file of an
 * ordinary file system. Opening anything else could block, or stir a device. */
int rootfs_read_regular(int root, const char *path, struct error *err);
