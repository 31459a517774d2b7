/* Reads a file of the audit log backwards. A writer needs only the last record, however large the file is. */
#pragma once

#include "libcontainer-c/audit/head.h"

#include <sys/types.h>

struct tail {
    struct chain_head last; /* the last `seq` that any line has, and the hash of the last line */
    bool torn;              /* the last line has no newline: its writer died, or the disk was full */
};

/* tail_read and tail_find set errno on failure. */
MUST_CHECK bool tail_read(int fd, off_t size, struct tail *tail);

/* Finds the last line whose number is `seq` or less. `found->seq` is 0 if there is none. */
MUST_CHECK bool tail_find(int fd, off_t size, uint64_t seq, struct chain_head *found);
