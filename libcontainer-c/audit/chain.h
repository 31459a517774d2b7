/* The audit log's file: JSON Lines, each naming the hash of the line before it. */
#pragma once

#include "spec/json.h"

enum { AUDIT_VERSION = 1 };

/* Creates the log if need be, and says whether it can be appended to. */
MUST_CHECK bool chain_check(const char *path, struct error *err);

typedef void record_members(const void *subject, struct json_writer *writer);

/* Appends one record, whole or not at all: `v`, `seq`, `prev` and `time`, then what `members` writes. */
MUST_CHECK bool chain_append(const char *path, record_members *members, const void *subject,
                             struct error *err);
