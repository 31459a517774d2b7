/* Capability sets, as bit masks, and their names. */
#pragma once

#include "spec/schema.h"

struct capabilities {
    uint64_t bounding, effective, inheritable, permitted, ambient;
};

#define CAPABILITY(number) (UINT64_C(1) << (number))

/* The number of "CAP_CHOWN", or -1. */
int capability_from_name(const char *name);

string_list capability_names(struct arena *arena, uint64_t set);

/* A list of names. Those that libcap does not know are left out, as the specification allows. */
extern const struct schema capability_set_schema;
