/* The subcommands of `runcage audit`. */
#pragma once

#include "cmd/runcage/verb.h"
#include "libcontainer-c/audit/stats.h"

struct audit_call {
    struct arena *arena;
    struct audit_settings log;
    struct record_filter filter;
    const char *operand; /* the ID for `show`, or the --head for `verify`; may be NULL */
    uint64_t last;       /* how many of the newest executions `list` shows; 0 for all */
    bool is_own_log;     /* `log` is the log that the policy names, and not a copy */
    bool json, prometheus;
};

/* What `list` shows in place of an ending, and takes for one, where there is no receipt. */
#define STATE_RUNNING "running"
#define STATE_UNKNOWN "unknown"

bool audit_state_is_unended(const char *state);

/* At most `most` bytes of a record's member, or "-". */
const char *audit_cell(struct arena *arena, const struct json *record, const char *path, int most);

/* These print a JSON array of records. */
void audit_print_item(uint64_t *printed, struct bytes line);
void audit_end_items(uint64_t printed);

void audit_print_prometheus(const struct log_stats *stats, tally_list lifetimes_ms);

MUST_CHECK bool audit_list(const struct audit_call *call, struct error *err);
MUST_CHECK bool audit_show(const struct audit_call *call, struct error *err);
MUST_CHECK bool audit_verify(const struct audit_call *call, struct error *err);
MUST_CHECK bool audit_stats(const struct audit_call *call, struct error *err);
MUST_CHECK bool audit_reset(const struct audit_call *call, struct error *err);
