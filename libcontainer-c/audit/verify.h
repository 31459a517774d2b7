/* Checks the audit log's chain. */
#pragma once

#include "spec/policy.h"

struct verification {
    uint64_t records;
    uint64_t first_seq, last_seq;
    uint64_t torn_lines; /* partial lines from a crash or a full disk; the chain includes them */
    struct digest head;  /* the hash of the last whole record */
    uint64_t kept_seq;   /* the record that the head file names, or 0 if there is none */
    bool broken;         /* the log is damaged, as opposed to unreadable */
};

/* The chain must include the record that the head file `log->head` names, and a record with the hash
 * `known_head`, which the operator noted earlier. Either may be NULL. */
MUST_CHECK bool log_verify(const struct audit_settings *log, const char *known_head,
                           struct verification *result, struct error *err);
