/* A lasting sandbox's own layer: the directory on disk that takes all its writes. It is
 * /var/lib/runcage/layers/v1/EXECUTION, and holds:
 *
 *     upper      an overlay's upper layer for the whole root, the host's /usr included
 *     work*      overlayfs's work directories
 *     id-offset  if the owners in `upper` are not the sandbox's own IDs: how much higher they are
 *
 * "v1" is the format's version. The warden holds a lock on the directory, so a layer that nobody has locked
 * is garbage, even if a reboot has emptied the state store. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

const char *own_layer_path(struct arena *arena, const char *execution);

/* Returns the descriptor that holds the lock, or -1. */
int own_layer_create(const char *path, struct error *err);

/* Nothing may be writing to the layer any more. One that does not exist is no failure. */
MUST_CHECK bool own_layer_remove(const char *path, struct error *err);

/* Removes the layers that nobody has locked. It goes on after a failure, and reports the last. */
MUST_CHECK bool own_layers_collect_garbage(struct arena *arena, string_list *removed, struct error *err);
