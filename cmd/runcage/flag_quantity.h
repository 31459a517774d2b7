/* A flag whose value is a count, a size or a time. */
#pragma once

#include "base/error.h"
#include "base/number.h"

enum { DAY_MS = 24 * 60 * 60 * 1000 };

/* Leaves `*value` alone if `text` is NULL. */
MUST_CHECK bool flag_quantity(const char *flag, const char *text, enum unit unit, uint64_t least,
                              uint64_t most, uint64_t *value, struct error *err);
