/* The host's mount table, through libmount, which is loaded on first use. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <sys/types.h>

struct mount_entry {
    uint64_t id, parent_id;
    dev_t device;
    const char *root;  /* the directory of the file system that is mounted */
    const char *point; /* the mount point */
    const char *type;
    const char *upper; /* an overlay's upper directory as given at mount time, or NULL */
    const char *work;  /* an overlay's work directory, or NULL */
};

typedef LIST(struct mount_entry) mount_table;

MUST_CHECK bool mount_table_read(struct arena *arena, mount_table *table, struct error *err);

/* A fast test that does not load libmount. It may give a false positive, but never a false negative. */
bool may_have_mounts_beneath(const char *path);

const struct mount_entry *mount_table_find(mount_table table, uint64_t id);

/* Returns `path`, which lies in `mount`, followed by every other path under which the same file is
 * mounted. */
string_list mount_table_names(struct arena *arena, mount_table table, const struct mount_entry *mount,
                              const char *path);
