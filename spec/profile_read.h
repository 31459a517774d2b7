/* Reading a profile past its mistakes, and what the schema needs to know of that reader. */
#pragma once

#include "spec/problems.h"
#include "spec/profile.h"

/* These are the capabilities that a profile may list. */
extern const uint64_t listable_capabilities;

extern const struct schema secret_schema;

/* With `problems` NULL, this is profile_apply. Otherwise a key with a mistake is noted and passed over. */
MUST_CHECK bool profile_read(struct arena *arena, struct profile *profile, const struct json *layer,
                             struct problems *problems, struct error *err);

MUST_CHECK bool profile_read_secrets(struct arena *arena, const struct json *object, struct profile *profile,
                                     struct problems *problems, struct error *err);
