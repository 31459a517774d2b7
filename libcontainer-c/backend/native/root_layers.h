/* What the files that build an enforced root share. */
#pragma once

#include "libcontainer-c/backend/native/setup.h"

#define NO_PRIVILEGED_FILES ((struct mount_attributes){.set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV})

void supply_mount_point(const struct setup *setup, const char *path, enum node_kind kind);
enum node_kind mount_point_kind(const struct setup *setup, const struct mount *mount);
MUST_CHECK bool engine_layer_clone(struct setup *setup, struct error *err);
MUST_CHECK bool scratch_place_prepare(const struct setup *setup, const char *place, struct error *err);
bool scratch_place_is_nested(const struct plan *plan, const char *place);
