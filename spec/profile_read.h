/* The reader of profiles, as policy.c and the JSON Schema generator need it. */
#pragma once

#include "spec/problems.h"
#include "spec/profile.h"

/* These are the capabilities that a profile may list. */
extern const uint64_t listable_capabilities;

extern const struct schema secret_schema;

/* With `problems` NULL, this is the same as profile_apply. Otherwise a key with a mistake is recorded and
 * skipped. */
MUST_CHECK bool profile_read(struct arena *arena, struct profile *profile, const struct json *layer,
                             struct problems *problems, struct error *err);

MUST_CHECK bool profile_read_secrets(struct arena *arena, const struct json *object, struct profile *profile,
                                     struct problems *problems, struct error *err);
