/* Hands over what a workload left in /output, once every process of it is dead. Its tree is hostile:
 * only regular files are taken, no link is followed on either side, nothing is replaced, and no folder
 * of the caller's own is entered. */
#pragma once

#include "libcontainer-c/audit/records.h"

#include <sys/types.h>

struct artifact_order {
    int folder;            /* -1 for no artifacts */
    const char *subfolder; /* made within it if there is anything to put there; may be NULL */
    uid_t owner;
    gid_t group;
    uint64_t max_bytes, max_files;
    granted_list secrets; /* which no artifact may hold, in its path or its content */
};

/* Fills in the outcome's two lists. Whatever goes wrong is an entry among the skipped. */
void artifacts_hand_over(struct arena *arena, int output, const struct artifact_order *order,
                         struct outcome *outcome);

/* In place of that, while a process that could change the files is still alive. */
void artifacts_withhold(struct arena *arena, struct outcome *outcome);
