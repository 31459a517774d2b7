/* What the image store's own files need to know of layers, beyond image_store.h. */
#pragma once

#include "libcontainer-c/storage/image_store.h"

/* Even an empty file takes room, which its count of blocks does not show. */
enum { BYTES_PER_INODE = 256 };

/* Returns a random ID, or NULL. */
const char *layer_new_id(struct arena *arena, struct error *err);
