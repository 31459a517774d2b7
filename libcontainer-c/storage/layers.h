/* The layers of a sandbox's file system. The entry process builds them, in a private mount namespace and with
 * the rootfs as its working directory. */
#pragma once

#include "libcontainer-c/isolation/setup.h"

#define NO_PRIVILEGED_FILES ((struct mount_attributes){.set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV})

/* layered_root.c. layered_root_build sets `setup->root` to an overlay, and engine_layer_clone sets it to the
 * engine's layer. */
MUST_CHECK bool layered_root_build(struct setup *setup, struct error *err);
MUST_CHECK bool engine_layer_clone(struct setup *setup, struct error *err);

/* host_trees.c: replaces the clone of each mount that is `overlaid` with an overlay. */
MUST_CHECK bool host_trees_overlay(const struct setup *setup, struct error *err);

/* overlay.c */

/* ID-maps a tree, so that its files belong to the sandbox's own range of users. If the file system does not
 * support that, the files belong to nobody, and the workload gets the access that they grant to others. */
MUST_CHECK bool shift_owners(const struct setup *setup, int tree, struct error *err);

/* An overlay's top directory takes its owner and mode from the highest layer, so each new layer is made like
 * `top`, the top directory of the lowest. make_layer and create_writable_overlay make their layers in
 * `directory`, and return a descriptor or -1. */
MUST_CHECK bool read_top_owner(const struct setup *setup, int tree, struct stat *top, struct error *err);
int make_layer(int directory, const char *name, const struct stat *top);
int create_writable_overlay(const struct setup *setup, const char *lower, int directory,
                            const struct stat *top, struct error *err);
