/* The layers of a sandbox's file system. The entry process builds them, in a private mount namespace and with
 * the rootfs as its working directory. */
#pragma once

#include "libcontainer-c/isolation/setup.h"

#define NO_PRIVILEGED_FILES ((struct mount_attributes){.set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV})

/* The root of a sandbox that may use `sudo` honours the setuid bit. */
#define ROOT_ATTRIBUTES(plan) \
    ((plan)->sudo ? (struct mount_attributes){.set = MOUNT_ATTR_NODEV} : NO_PRIVILEGED_FILES)

/* layered_root.c. layered_root_build sets `setup->root` to an overlay, and engine_layer_clone sets it to the
 * engine's layer. */
MUST_CHECK bool layered_root_build(struct setup *setup, struct error *err);
MUST_CHECK bool engine_layer_clone(struct setup *setup, struct error *err);

/* host_trees.c: replaces the clone of each mount that is `overlaid` with an overlay. `own_layer` takes the
 * writes to those; with -1, the scratch tmpfs does. */
MUST_CHECK bool host_trees_overlay(const struct setup *setup, int own_layer, struct error *err);

/* project_mount.c: sets the tree of the mount at PROJECT_PLACE. It follows layered_root_build. */
MUST_CHECK bool project_mount(const struct setup *setup, struct error *err);

/* users.c: gives a lasting sandbox's root the users `root` and `user`, their homes, and /workspace. */
MUST_CHECK bool users_supply(const struct setup *setup, struct error *err);

/* names.c: replaces a foreign image's /etc/hosts, /etc/hostname and /etc/resolv.conf, in the upper layer. */
MUST_CHECK bool names_supply(const struct setup *setup, struct error *err);

/* overlay.c */

/* ID-maps a tree, so that its files belong to the sandbox's own range of users. If the file system does not
 * support that, the files belong to nobody, and the workload gets the access that they grant to others. */
MUST_CHECK bool shift_owners(const struct setup *setup, int tree, struct error *err);

/* An overlay's top directory takes its owner and mode from the highest layer, so each new layer is made like
 * `top`, the top directory of the lowest. make_layer makes one in `directory`, and returns a descriptor or
 * -1. */
MUST_CHECK bool read_top_owner(const struct setup *setup, int tree, struct stat *top, struct error *err);
int make_layer(int directory, const char *name, const struct stat *top);

/* Where a writable overlay's two directories are to be made. */
struct upper_place {
    int directory;
    const char *upper, *work;
};

/* Returns a descriptor or -1. */
int create_writable_overlay(const struct setup *setup, const char *lower, struct upper_place place,
                            const struct stat *top, struct error *err);

/* The same for any number of layers, the highest first. The overlay is read-only if `upper` is NULL. */
int create_stacked_overlay(const struct setup *setup, fd_list layers, const struct upper_place *upper,
                           const struct stat *top, struct error *err);

/* Makes the plan's image ready for create_image_overlay, once there is a scratch tmpfs. */
MUST_CHECK bool attach_image(const struct setup *setup, struct error *err);

/* Lays the directory `place` of the image's layers ("" for their roots) over `bottom`, which may be -1. The
 * overlay is read-only if `upper` is NULL. Returns a descriptor or -1. */
int create_image_overlay(const struct setup *setup, const char *place, int bottom,
                         const struct upper_place *upper, const struct stat *top, struct error *err);

/* overlayfs accepts only layers that are attached somewhere. They go into the scratch tmpfs, beneath
 * `directory`, which the workload cannot see. */
MUST_CHECK bool attach_layer(int tree, int directory, const char *name, struct error *err);

/* Sets the IDs with which root creates and opens files. Unless they are 0, it has no capabilities over files.
 */
MUST_CHECK bool access_files_as(uint32_t id, struct error *err);

/* For a lasting sandbox's own layer: files are created as the sandbox's root, but with the capabilities of
 * the host's. An ID-mapped mount takes no file from a user whom it does not map, and an overlay writes as the
 * user who created it. */
MUST_CHECK bool access_files_as_sandbox_root(const struct setup *setup, struct error *err);
MUST_CHECK bool access_files_as_before(const struct setup *setup, struct error *err);
