/* A small cache of compiled filters in a private directory. An entry that is missing, damaged or in a
 * directory that others can write is a miss, and a failure to store one is of no consequence. */
#pragma once

#include "base/digest.h"
#include "base/file.h"

bool cache_get(struct arena *arena, const char *directory, const struct digest *key, struct bytes *value);
void cache_put(const char *directory, const struct digest *key, struct bytes value);
