/* What the image store's own files need to know of records, beyond image_store.h. */
#pragma once

#include "libcontainer-c/storage/image_store.h"

/* Returns the layers that the images name, sorted and each once. */
string_list layer_set_of(struct arena *arena, image_list images);
bool layer_set_has(string_list set, const char *id);

/* Waits for the owner's turn, which lasts until the returned descriptor is closed. Returns -1 on failure. */
int image_owner_lock(const struct image_store *store, const char *tenant, struct error *err);

/* Removes a record and leaves its layers. Fails with the code ENOENT if there is none. */
MUST_CHECK bool image_record_remove(const struct image_store *store, const char *tenant, const char *name,
                                    struct error *err);
