/* A directory on the host's side of a handover. It is made only once something is to go into it.
 * Other runs may use it at the same time. An error here is the reason why an artifact was not handed over. */
#pragma once

#include "libcontainer-c/warden/artifacts.h"

struct target {
    const struct artifact_request *request;
    struct target *parent; /* NULL for the artifact directory itself */
    const char *name;
    int fd;      /* -1 until the directory exists */
    mode_t mode; /* the mode that the directory is made with */
};

/* Opens the directory if runcage made it. Fails if anything else has its name. */
MUST_CHECK bool target_claim(struct target *target, struct error *err);

/* Makes the directory and those above it, unless it is open already. */
MUST_CHECK bool target_make(struct target *target, struct error *err);

struct delivery {
    const char *name;
    int source;
    mode_t mode;
    uint64_t bytes;     /* the file's size, set by target_deliver */
    struct digest hash; /* the hash of the file's content, set by target_deliver */
};

/* The file appears whole or not at all. It replaces nothing but an earlier artifact that is still as runcage
 * left it. */
MUST_CHECK bool target_deliver(struct target *target, struct delivery *delivery, struct error *err);
