/* The files that `once` shows under /input. All are measured before any is hashed, so that inputs that are
 * too large are refused at once. */
#pragma once

#include "libcontainer-c/admission/admission.h"
#include "libcontainer-c/audit/records.h"

struct inputs {
    bool for_lasting; /* set by the caller if they go into a sandbox that has its limits already */
    struct supplied_files files;
    hashed_list hashes;
    decision_list decisions; /* what was left out of a directory, and which links lead out of one */
    fd_list sources;         /* descriptors of the inputs on the host, which the caller must close */
};

MUST_CHECK bool inputs_gather(const struct admission *admission, string_list paths, struct inputs *inputs,
                              struct error *err);

/* Opens what a gathered regular file holds, which for a masked one is its substitute. Returns -1 on failure.
 */
int inputs_open_file(const struct supplied_file *file, struct error *err);
