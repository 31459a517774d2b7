/* The audit log's older files. Each is the log's name, a dot, and the number of its last record. */
#pragma once

#include "spec/policy.h"

struct rotated_file {
    const char *path;
    uint64_t last_seq;
};

typedef LIST(struct rotated_file) rotated_files;

/* Oldest first. */
MUST_CHECK bool rotation_list(struct arena *arena, const char *log, rotated_files *files, struct error *err);

/* With the log locked. It never replaces a file. */
MUST_CHECK bool rotation_retire(const char *log, uint64_t last_seq, struct error *err);

/* Those that `audit.keep` no longer covers. The newest is never among them: the chain goes on from it. */
rotated_files rotation_expired(rotated_files files, const struct audit_settings *settings);
