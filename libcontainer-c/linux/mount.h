/* Mounting by descriptor, so that no path is resolved twice. A "tree" is a mount that is not attached
 * anywhere yet. Functions that return a descriptor return -1 on failure. */
#pragma once

#include "spec/mount_options.h"

/* Creates a new file system. Each item of `data` is "key=value" or a flag. */
int tree_create(const char *type, const char *source, string_list data, struct error *err);

/* Creates a bind mount of the file or directory that `fd` refers to. */
int tree_clone(int fd, bool recursive, struct error *err);

/* Attaches the tree on top of `target`. Afterwards `tree` still refers to the root of the mount. */
MUST_CHECK bool tree_attach(int tree, int target, struct error *err);

MUST_CHECK bool mount_set_attributes(int mount, struct mount_attributes attributes, bool recursive,
                                     struct error *err);
MUST_CHECK bool mount_set_read_only(int mount, bool recursive, struct error *err);
MUST_CHECK bool mount_set_propagation(int mount, int flags, struct error *err);

/* Makes an unattached tree an ID-mapped mount. Its files then appear to belong to the IDs that the user
 * namespace maps their owners to. */
MUST_CHECK bool mount_set_id_mapping(int tree, int user_namespace, bool recursive, struct error *err);

/* The ID of the mount that a descriptor is in, or 0. `is_root` may be NULL. */
uint64_t mount_id_of(int fd, bool *is_root);
MUST_CHECK bool mount_detach(const char *path, struct error *err);

/* Makes `root` the root of this mount namespace, and detaches everything else. */
MUST_CHECK bool mount_pivot(int root, struct error *err);

bool is_on_file_system(int fd, long magic);
