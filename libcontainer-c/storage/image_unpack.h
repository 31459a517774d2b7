/* Turns one layer of a source into a layer of the store. */
#pragma once

#include "libcontainer-c/storage/image_helper.h"
#include "libcontainer-c/storage/image_store.h"

/* The unpacking of one image. The limits are for all its new layers together. */
struct unpacking {
    const struct image_store *store;
    struct image_helper *source;
    uint64_t max_bytes, max_files;
    struct unpack_totals totals;
};

/* Returns the layer's ID, or NULL. `expected` is the ID that the image claims for it, or NULL. Fails with the
 * code EDQUOT if the image is too large, and with EMLINK if it has too many files. */
const char *layer_unpack(struct arena *arena, struct unpacking *unpacking, size_t index, const char *expected,
                         struct error *err);

/* Whether the layer's top directory is opaque, which overlayfs would ignore. */
bool layer_hides_all_below(const struct image_store *store, const char *id);
