/* A folder on the host's side of a handover. It is made only once a file is to go into it. */
#pragma once

#include "libcontainer-c/warden/artifacts.h"

struct target {
    struct target *parent; /* NULL for the artifact folder itself */
    const char *name;
    int fd; /* -1 until it exists */
};

/* Opens the folder if an earlier handover made it. False if anything else has its name. */
MUST_CHECK bool target_claim(struct target *target);

bool target_holds(const struct target *target, const char *name);

/* A new file that belongs to the order's owner, or -1. */
int target_create_file(struct target *target, const char *name, const struct artifact_order *order);
