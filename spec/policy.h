/* The operator's policy file, laid over the built-in profiles. */
#pragma once

#include "base/digest.h"
#include "spec/problems.h"
#include "spec/profile.h"

enum { POLICY_VERSION = 1, MIN_LOG_BYTES = 1024 };

struct audit_settings {
    const char *path; /* in a policy, NULL for the default */
    const char *head; /* likewise; elsewhere NULL means that none is kept */
    bool sync, journal;
    uint64_t max_bytes;               /* NO_LIMIT never rotates */
    struct maybe keep_files, keep_ms; /* with neither, every rotated file is kept */
};

struct policy {
    const char *path;     /* NULL if only the built-in profiles apply */
    struct digest sha256; /* of the file, or else of the built-in text */
    struct audit_settings audit;
    LIST(struct profile) profiles;
};

/* Checks every profile, used or not. With `path` NULL, `text` is not read. */
MUST_CHECK bool policy_parse(struct arena *arena, const char *path, struct bytes text, struct policy *policy,
                             struct error *err);

/* The same, but it reads on past mistakes. If there are any, nothing may be started under the result: a
 * broken profile may name secret files, which every other profile has to keep out of reach. */
void policy_examine(struct arena *arena, const char *path, struct bytes text, struct policy *policy,
                    struct problems *problems);

const struct profile *policy_profile(const struct policy *policy, const char *name, struct error *err);

/* What is valid in the profile, but most likely not what its writer meant. */
string_list policy_warnings(struct arena *arena, const struct policy *policy, const struct profile *profile);
