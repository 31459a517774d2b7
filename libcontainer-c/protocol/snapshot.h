/* A snapshot, as its owner sees it. */
#pragma once

#include "spec/schema.h"

/* For the `number` of ASK_SNAPSHOT. */
enum {
    SNAPSHOT_REPLACE = 1, /* the snapshot takes the place of one with the same name */
    SNAPSHOT_SALVAGE = 2, /* it leaves out what holds a granted secret, and the end's message names that */
};

/* With a sandbox's ID, this names the snapshot in which the sandbox is parked: it is paused, and has neither
 * processes nor a warden. */
#define PARKED_PREFIX "paused/"

enum { MAX_SNAPSHOT_NAME = 128 };

struct snapshot_summary {
    const char *name, *digest;
    const char *sandbox; /* the one that it was taken from */
    uint64_t created_ms; /* since 1970 */
};

typedef LIST(struct snapshot_summary) snapshot_list;

extern const struct schema snapshot_summary_schema, snapshot_list_schema;

MUST_CHECK bool snapshot_name_check(const char *name, struct error *err);
