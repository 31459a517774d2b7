/* Walks a directory that is to be bound or copied, and gathers the facts that its masks follow from. */
#pragma once

#include "libcontainer-c/admission/own_files.h"

/* One search serves all of a sandbox's binds, or all of its inputs, so that its limits bound them
 * together. */
struct secret_search {
    struct arena *arena;
    const struct profile *profile;
    unsigned max_depth; /* how many levels below the top to search; a git directory is searched to its end */
    guarded_files guarded; /* guarded files to look for as well, at the cost of a stat for each entry */
    uint64_t names_left, directories_left, bytes_left;
    size_t repository_bytes_read;
    bool exhausted;
};

/* `source` is a file or directory, and `path` its real path. When a limit is reached, the top directory is
 * still searched, and the rest is a gap in the findings. Only the host's own trouble is a failure. */
MUST_CHECK bool secret_search_run(struct secret_search *search, int source, const char *path,
                                  struct secret_findings *findings, struct error *err);

/* Adds the findings to the facts of each bind that the verdict keeps and masks. Sets `*found` if there are
 * any. */
MUST_CHECK bool secret_search_binds(struct admission *admission, bool *found, struct error *err);
