/* Hands over what a workload left in /output, once every process of it is dead. Its tree is hostile: only
 * regular files and directories are taken, no link is followed on either side, nothing of the caller's own
 * is replaced or entered, and nothing arrives that the host would run unasked. */
#pragma once

#include "libcontainer-c/audit/records.h"

#include <sys/types.h>

struct artifact_request {
    const char *own_layer; /* the layer that holds a lasting sandbox's /output; otherwise NULL */
    int directory;         /* -1 for no artifacts */
    const char *execution; /* the execution's ID */
    enum artifact_destination {
        INTO_DIRECTORY,
        INTO_SUBDIRECTORY, /* a subdirectory named after the execution, made only if there is an artifact */
        INTO_RESPONSE, /* the directory is in memory, and only the files that the outcome lists get further */
    } destination;
    uid_t owner;
    gid_t group;
    uint64_t max_bytes, max_files;
    granted_list secrets; /* no artifact may hold one of these secrets, in its path or its content */
};

/* Fills in the outcome's artifacts. Whatever stays behind is listed as skipped, and each skipped file or
 * symlink is listed as a loss too. */
void artifacts_hand_over(struct arena *arena, int output, const struct artifact_request *request,
                         struct outcome *outcome);

/* Records all of /output as skipped and lost. Call it in place of artifacts_hand_over when /output cannot be
 * read, or not safely. */
void artifacts_withhold(struct arena *arena, const char *reason, struct outcome *outcome);
