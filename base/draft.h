/* A file or directory that is not yet under its final name, so that it appears whole or not at all. The
 * functions set errno on failure. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

struct draft {
    int directory; /* borrowed */
    int fd;
    char name[64];
    bool named; /* the draft is linked in `directory` under `name` */
};

#define OWNED_DRAFT CLEANUP(draft_discard) struct draft

/* No other draft in the directory may have the same `id` at the same time. */
struct draft draft_in(int directory, const char *id);
void draft_discard(struct draft *draft);

/* Makes the draft an empty file, which `fd` writes to. */
MUST_CHECK bool draft_create_file(struct draft *draft, mode_t mode);

/* Call it after the last write: a network file system may report a failed one no earlier. */
MUST_CHECK bool draft_flush(const struct draft *draft);

/* Fails with EEXIST if the name is taken and `replace` is false. */
MUST_CHECK bool draft_publish(struct draft *draft, const char *name, bool replace);
