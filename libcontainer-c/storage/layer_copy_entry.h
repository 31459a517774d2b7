/* The part of layer_copy.h that copies one entry. All of these set errno on failure. */
#pragma once

#include "libcontainer-c/storage/layer_copy.h"

#define OVERLAY_ATTRIBUTES "trusted.overlay."

/* Fails with EKEYREJECTED if the bytes hold a secret. */
MUST_CHECK bool copy_screen(const struct layer_copy *copy, const char *bytes, size_t length);

/* Takes the bytes from the copy's room. */
MUST_CHECK bool copy_charge(struct layer_copy *copy, uint64_t bytes);

/* Gives `to` the owner, the attributes but for overlayfs's own, the mode and the times of `from`. */
MUST_CHECK bool copy_metadata(struct layer_copy *copy, int from, int to, const struct stat *status);
MUST_CHECK bool copy_clear_attributes(int file);

/* Copies anything but a directory or a whiteout, from one directory to another. It sets `*is_unsettled` if
 * the file could change later without its times showing that. */
MUST_CHECK bool copy_entry(struct layer_copy *copy, int from, int to, const char *name,
                           const struct stat *status, bool *is_unsettled);
