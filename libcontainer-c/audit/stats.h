/* Totals over the audit log, for `audit stats`. */
#pragma once

#include "libcontainer-c/audit/query.h"

struct tally {
    const char *name;
    uint64_t count;
};

typedef LIST(struct tally) tally_list;

/* A NULL name is not counted. */
void tally_add(struct arena *arena, tally_list *tallies, const char *name, uint64_t more);

struct log_stats {
    struct arena *arena;
    uint64_t executions, failed_teardowns;
    tally_list endings, caps_hit, secrets, denied;
    LIST(uint64_t) lifetimes_ms; /* sorted */
};

MUST_CHECK bool log_stats(const char *log, const struct record_filter *filter, struct log_stats *stats,
                          struct error *err);
