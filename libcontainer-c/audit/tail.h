/* Reads one file of the audit log backwards from its end, which is all that a writer needs of it. */
#pragma once

#include "libcontainer-c/audit/head.h"

#include <sys/types.h>

struct tail {
    struct chain_head last; /* the latest number that any line has taken, and the hash of the last line */
    bool torn;              /* the last line has no newline: its writer died, or the disk was full */
};

/* Both leave the cause of a failure in errno. */
MUST_CHECK bool tail_read(int fd, off_t size, struct tail *tail);

/* Finds the last line whose number is `seq` or less. `found->seq` is 0 if there is none. */
MUST_CHECK bool tail_find(int fd, off_t size, uint64_t seq, struct chain_head *found);
