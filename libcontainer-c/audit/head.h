/* The chain's head: the number and hash of the log's last record, kept in a small file of its own. A hash
 * chain cannot show that its end was cut off, but this file can. It is written after the record, so it may
 * lag behind the log (after a crash, or when an older release has appended), but is never ahead of an intact
 * log. */
#pragma once

#include "base/digest.h"
#include "base/error.h"

struct chain_head {
    uint64_t seq; /* the last record's number; 0 if there is no record yet */
    struct digest hash;
};

/* Call head_read and head_write with the log locked. `path` is for error messages. */
MUST_CHECK bool head_read(int fd, const char *path, struct chain_head *head, struct error *err);
MUST_CHECK bool head_write(int fd, const char *path, const struct chain_head *head, struct error *err);
