/* The audit log's file: JSON Lines, each naming the hash of the line before it. */
#pragma once

#include "libcontainer-c/audit/head.h"
#include "spec/policy.h"

/* Each record names its own format, so that a reader of the others need not change when one does. */
enum record_version { RECORD_VERSION = 1, EXEC_RECORD_VERSION = 2 };

/* The `prev` of the very first record. */
#define CHAIN_START "0000000000000000000000000000000000000000000000000000000000000000"

/* Creates the log if need be, and says whether it can be appended to. */
MUST_CHECK bool chain_check(const char *path, struct error *err);

/* The same for the file that holds its head. */
MUST_CHECK bool chain_check_head(const char *path, struct error *err);

typedef void record_members(const void *subject, struct json_writer *writer);

/* Appends one record, whole or not at all: `v`, `seq`, `prev` and `time`, then what `members` writes.
 * A log that has reached its size is rotated first, and the head is moved on last. `*line` is set only on
 * success. */
MUST_CHECK bool chain_append(struct arena *arena, const struct audit_settings *log,
                             enum record_version version, record_members *members, const void *subject,
                             struct bytes *line, struct error *err);

/* The current file, under a shared lock; or -1. */
int chain_lock_for_reading(const char *path, struct error *err);

/* Read before the log, it names a record that the log must have. */
MUST_CHECK bool chain_read_head(const struct audit_settings *log, struct chain_head *head, struct error *err);

struct chain_reset {
    const char *archive; /* the directory that holds the old log's files */
    struct chain_head previous;
};

/* Sets the log aside, and begins a new chain with a record that says so. */
MUST_CHECK bool chain_reset(struct arena *arena, const struct audit_settings *log, struct chain_reset *reset,
                            struct error *err);
