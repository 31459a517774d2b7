/* The gateway's own sandbox. Afterwards it can use the descriptors that it has or is given, and no more. */
#pragma once

#include "base/error.h"

/* Keeps room for `*descriptors` open ones, and lowers that to what the hard limit permits. */
MUST_CHECK bool confine(uint64_t *descriptors, struct error *err);
