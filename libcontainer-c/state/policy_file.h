/* Finds and reads the policy file. runtime_load_policy is the strict way in, which every start takes. */
#pragma once

#include "libcontainer-c/state/runtime.h"

#include <sys/stat.h>

struct policy_file {
    const char *path; /* NULL if there is none; the functions below then succeed and do nothing */
    struct bytes text;
    struct stat status;
};

const char *policy_file_find(struct arena *arena, const struct runtime *runtime);
MUST_CHECK bool policy_file_read(struct arena *arena, struct policy_file *file, struct error *err);

/* Fails if someone other than root or the caller could have written the file. */
MUST_CHECK bool policy_file_check_owner(const struct policy_file *file, struct error *err);

/* For work that starts nothing, and so can go on past mistakes. The caller must heed what `problems` leaves
 * in doubt. */
MUST_CHECK bool policy_file_salvage(struct arena *arena, const struct runtime *runtime, struct policy *policy,
                                    struct problems *problems, struct error *err);
