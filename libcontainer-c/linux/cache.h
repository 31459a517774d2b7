/* A small cache of compiled seccomp filters in a private directory. An entry that is missing, damaged, or in
 * a directory that others can reach counts as a miss. A failure to store an entry only costs time, and is not
 * reported. */
#pragma once

#include "base/digest.h"
#include "base/file.h"

bool cache_get(struct arena *arena, const char *directory, const struct digest *key, struct bytes *value);
void cache_put(const char *directory, const struct digest *key, struct bytes value);
