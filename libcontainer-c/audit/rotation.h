/* The audit log's rotated files. Each is named after the log, followed by a dot and the number of its last
 * record. */
#pragma once

#include "spec/policy.h"

struct rotated_file {
    const char *path;
    uint64_t last_seq;
};

typedef LIST(struct rotated_file) rotated_files;

/* Lists the rotated files, oldest first. */
MUST_CHECK bool rotation_list(struct arena *arena, const char *log, rotated_files *files, struct error *err);

/* Renames the current file to its rotated name, and fails if that name is taken. The log must be locked. */
MUST_CHECK bool rotation_retire(const char *log, uint64_t last_seq, struct error *err);

/* Returns the files that `audit.keep` no longer covers. The newest file never expires, because the chain
 * continues from its last record. */
rotated_files rotation_expired(rotated_files files, const struct audit_settings *settings);
