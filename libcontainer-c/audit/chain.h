/* Writes the audit log: a file of JSON lines, each of which holds the hash of the line before it. */
#pragma once

#include "libcontainer-c/audit/head.h"
#include "spec/policy.h"

/* Each record carries its own format version, so that changing one kind of record does not affect readers of
 * the others. */
enum record_version { RECORD_VERSION = 1, EXEC_RECORD_VERSION = 2 };

/* The `prev` of the very first record. */
#define CHAIN_START "0000000000000000000000000000000000000000000000000000000000000000"

/* Creates the log if need be, and says whether it can be appended to. */
MUST_CHECK bool chain_check(const char *path, struct error *err);

/* Like chain_check, for the head file. */
MUST_CHECK bool chain_check_head(const char *path, struct error *err);

typedef void record_members(const void *subject, struct json_writer *writer);

/* Appends one record, whole or not at all: `v`, `seq`, `prev` and `time`, then what `members` writes. A full
 * log is rotated first, and the head file is updated last. `*line` is set only on success. */
MUST_CHECK bool chain_append(struct arena *arena, const struct audit_settings *log,
                             enum record_version version, record_members *members, const void *subject,
                             struct bytes *line, struct error *err);

/* Returns a descriptor of the log's current file that holds a shared lock, or -1. */
int chain_lock_for_reading(const char *path, struct error *err);

/* Read the head before the log. The log must then contain the record that the head names, even if writers are
 * appending. */
MUST_CHECK bool chain_read_head(const struct audit_settings *log, struct chain_head *head, struct error *err);

struct chain_reset {
    const char *archive; /* the directory that holds the old log's files */
    struct chain_head previous;
};

/* Archives the log, and begins a new chain with a `reset` record that names the archive. */
MUST_CHECK bool chain_reset(struct arena *arena, const struct audit_settings *log, struct chain_reset *reset,
                            struct error *err);
