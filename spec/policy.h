/* The operator's policy file, laid over the built-in profiles. */
#pragma once

#include "base/digest.h"
#include "spec/profile.h"

struct policy {
    const char *path;       /* NULL if only the built-in profiles apply */
    struct digest sha256;   /* of the file, or else of the built-in text */
    const char *audit_path; /* NULL for the default */
    LIST(struct profile) profiles;
};

/* Checks every profile, used or not. With `path` NULL, `text` is not read. */
MUST_CHECK bool policy_parse(struct arena *arena, const char *path, struct bytes text, struct policy *policy,
                             struct error *err);

const struct profile *policy_profile(const struct policy *policy, const char *name, struct error *err);
