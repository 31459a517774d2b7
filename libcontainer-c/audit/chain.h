/* The audit log's file: JSON Lines, each naming the hash of the line before it. */
#pragma once

#include "spec/policy.h"

enum { AUDIT_VERSION = 1 };

/* The `prev` of the very first record. */
#define CHAIN_START "0000000000000000000000000000000000000000000000000000000000000000"

/* Creates the log if need be, and says whether it can be appended to. */
MUST_CHECK bool chain_check(const char *path, struct error *err);

typedef void record_members(const void *subject, struct json_writer *writer);

/* Appends one record, whole or not at all: `v`, `seq`, `prev` and `time`, then what `members` writes.
 * A log that has reached its size is rotated first. `*line` is set only on success. */
MUST_CHECK bool chain_append(struct arena *arena, const struct audit_settings *log, record_members *members,
                             const void *subject, struct bytes *line, struct error *err);

/* The current file, under a shared lock; or -1. */
int chain_lock_for_reading(const char *path, struct error *err);
