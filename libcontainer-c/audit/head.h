/* The chain's head: the number and the hash of the log's last record, in a small file of its own. The chain
 * cannot show that its end is missing, but this file can. It is written after the record, so it may be behind
 * the log (after a crash, or when a release that kept no head has appended), and never ahead of a whole one.
 */
#pragma once

#include "base/digest.h"
#include "base/error.h"

struct chain_head {
    uint64_t seq; /* 0 where there is none yet */
    struct digest hash;
};

/* Both are called with the log locked. `path` is for messages. */
MUST_CHECK bool head_read(int fd, const char *path, struct chain_head *head, struct error *err);
MUST_CHECK bool head_write(int fd, const char *path, const struct chain_head *head, struct error *err);
