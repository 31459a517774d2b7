/* The host's mount table, through libmount, which is loaded on first use. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <sys/types.h>

struct mount_entry {
    uint64_t id, parent_id;
    dev_t device;
    const char *root;  /* the directory of the file system that is mounted */
    const char *point; /* where */
    const char *type;
    const char *upper; /* an overlay's upper directory, as its maker named it; else NULL */
    const char *work;  /* its work directory, likewise */
};

typedef LIST(struct mount_entry) mount_table;

MUST_CHECK bool mount_table_read(struct arena *arena, mount_table *table, struct error *err);

/* A quick look that needs no library. It may say yes wrongly, but never no. */
bool may_have_mounts_beneath(const char *path);

const struct mount_entry *mount_table_find(mount_table table, uint64_t id);

/* `path`, which lies in `mount`, and every other path that the table gives the same file. */
string_list mount_table_names(struct arena *arena, mount_table table, const struct mount_entry *mount,
                              const char *path);
