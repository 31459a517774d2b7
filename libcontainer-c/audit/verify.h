/* Checks the audit log's chain. */
#pragma once

#include "base/digest.h"
#include "base/error.h"

struct verification {
    uint64_t records;
    uint64_t first_seq, last_seq;
    uint64_t torn_lines; /* left by a crash or a full disk, and chained to like any other */
    struct digest head;  /* of the last whole record */
    bool broken;         /* the failure is the log's, and not one of reading it */
};

/* `known_head`, unless NULL, is a head from an earlier time, which the chain must still pass through. */
MUST_CHECK bool log_verify(const char *log, const char *known_head, struct verification *result,
                           struct error *err);
