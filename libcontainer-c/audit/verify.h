/* Checks the audit log's chain. */
#pragma once

#include "spec/policy.h"

struct verification {
    uint64_t records;
    uint64_t first_seq, last_seq;
    uint64_t torn_lines; /* left by a crash or a full disk, and chained to like any other */
    struct digest head;  /* of the last whole record */
    uint64_t kept_seq;   /* the record that the head file names, or 0 if there is none */
    bool broken;         /* the failure is the log's, and not one of reading it */
};

/* The chain must pass through the head in `log->head`, and through `known_head`, a hash from an earlier time.
 * Either may be NULL. */
MUST_CHECK bool log_verify(const struct audit_settings *log, const char *known_head,
                           struct verification *result, struct error *err);
