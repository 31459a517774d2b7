/* The one place where a path inside a container's root becomes a descriptor. Symlinks are followed as the
 * container would see them, and can never lead out of the root. Functions that return a descriptor return -1
 * on failure. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Returns an O_PATH descriptor. The error's code is ENOENT if nothing is there. */
int rootfs_open(int root, const char *path, struct error *err);

bool rootfs_has_symlink_in(int root, const char *path);

/* These refuse any symlink on the way, and set errno on failure. The second opens a directory for reading. */
int rootfs_open_plainly(int root, const char *path, unsigned flags);
int rootfs_open_listing(int root, const char *path);

/* The same for a directory's absolute path on the host. Returns an O_PATH descriptor. */
int rootfs_open_host_directory(const char *path);

/* Whether the errno of one of those means that nothing is at the path, or that a symlink is in the way. */
bool rootfs_found_nothing(int code);

/* Whether a symlink on the way is absolute, or climbs above the root. */
bool rootfs_is_left_by(int root, const char *path);

/* Returns the symlink-free path of the directory that `path` leads to, or would lead to once it is created.
 * The symlinks on the way are added to `links`. Returns NULL with errno set on failure. */
const char *rootfs_locate_directory(struct arena *arena, int root, const char *path, string_list *links);

enum node_kind { NODE_DIRECTORY, NODE_FILE };

/* Like rootfs_open, but first makes what is missing, also behind a dangling symlink. */
int rootfs_make(int root, const char *path, enum node_kind kind, struct error *err);

/* Removes the first symlink on the way to `path`, so that real directories can be created there. Use it only
 * on a root that runcage may change. */
MUST_CHECK bool rootfs_straighten(int root, const char *path, struct error *err);

/* Opens a file for reading, but only a regular file outside procfs and sysfs. Opening anything else could
 * block, or have an effect on a device. */
int rootfs_read_regular(int root, const char *path, struct error *err);
