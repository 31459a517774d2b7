/* The operator's policy file, laid over the built-in profiles. */
#pragma once

#include "base/digest.h"
#include "spec/problems.h"
#include "spec/profile.h"

enum { POLICY_VERSION = 1, MIN_LOG_BYTES = 1024 };

struct audit_settings {
    const char *path; /* in a policy, NULL for the default */
    const char *head; /* in a policy, NULL for the default; elsewhere NULL means no head file */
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

/* Parses the policy and checks every profile, used or not. If `path` is NULL, `text` is ignored and only the
 * built-in profiles apply. */
MUST_CHECK bool policy_parse(struct arena *arena, const char *path, struct bytes text, struct policy *policy,
                             struct error *err);

/* Like policy_parse, but collects all the mistakes in `problems`. If there are any, no container may be
 * started under the result, because a broken profile may name secret files that every other profile has to
 * keep out of reach. */
void policy_examine(struct arena *arena, const char *path, struct bytes text, struct policy *policy,
                    struct problems *problems);

const struct profile *policy_profile(const struct policy *policy, const char *name, struct error *err);

/* Returns warnings about settings that are valid, but most likely not what their writer meant. */
string_list policy_warnings(struct arena *arena, const struct policy *policy, const struct profile *profile);
