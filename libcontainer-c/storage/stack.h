/* Overlays of many layers, such as an image's. Functions that return a descriptor return -1 on failure. */
#pragma once

#include "libcontainer-c/isolation/launch.h"
#include "spec/plan.h"

void stack_close(fd_list *layers);
#define OWNED_STACK CLEANUP(stack_close) fd_list

/* Adds the directory `place` of each of the image's layers that has one, the highest first. `store` is a
 * descriptor of the plan's store. No symlink is followed. */
MUST_CHECK bool stack_open(struct arena *arena, int store, const struct image_plan *image, const char *place,
                           fd_list *layers, struct error *err);

/* Mounts an overlay of `layers` on the directory `point`, and returns a clone of it that is attached nowhere.
 */
int stack_mount(fd_list layers, string_list options, const char *point, struct error *err);

/* Returns a read-only view of the image over `rootfs`, for looking up paths before there is a sandbox. It is
 * mounted in no namespace. */
int stack_view(const struct image_plan *image, const char *rootfs, bool rootless, struct error *err);
