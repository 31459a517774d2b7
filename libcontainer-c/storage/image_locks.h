/* The two kinds of lock in the image store. Only the store's own files use this. */
#pragma once

#include "libcontainer-c/storage/image_store.h"

/* Locks the whole store, for a moment. LOCK_SH is for taking holds and LOCK_EX for changing records or
 * choosing garbage, so a layer is never found by one process while another decides to remove it. Returns a
 * descriptor of the store's directory, or -1. */
int image_store_lock(const struct image_store *store, int operation, struct error *err);

/* For both, the caller has the store locked. `id` names a layer or a draft. hold_exists sees only the holds
 * of other open stores, and says yes when in doubt. */
MUST_CHECK bool hold_take(const struct image_store *store, const char *id, struct error *err);
bool hold_exists(const struct image_store *store, const char *id);

/* Holds a layer that must be in the store, whose directory `locked` is. */
MUST_CHECK bool hold_stored_layer(const struct image_store *store, int locked, const char *id,
                                  struct error *err);
