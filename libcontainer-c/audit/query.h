/* Questions to the audit log: which records match, and what they add up to. */
#pragma once

#include "libcontainer-c/audit/reader.h"
#include "spec/json.h"

/* Whatever is NULL matches everything. The times are in the records' own form, or the start of it. */
struct record_filter {
    const char *since, *until;
    const char *principal, *profile;
    const char *ending; /* "refused" counts as one */
};

/* Whether any time from `earliest` to `latest` passes the filter. */
bool filter_admits_times(const struct record_filter *filter, const char *earliest, const char *latest);

/* `line` and `record` are gone after the visit. */
typedef void record_visitor(void *context, struct bytes line, const struct json *record);

struct record_query {
    const struct record_filter *filter;
    record_visitor *visit;
    void *context;
};

/* The line_visitor for a `struct record_query`: it passes on a line that is a matching record. */
bool record_query_line(void *context, const struct log_line *line, struct error *err);

/* Torn lines are passed over. A log that does not exist yet has no records. */
MUST_CHECK bool log_query(const char *log, const struct record_filter *filter, record_visitor *visit,
                          void *context, struct error *err);

/* Whether the log has a record of this event whose member `key` is the ID. Times play no part, since the
 * clock may have been set back. */
MUST_CHECK bool log_holds(const char *log, const char *event, const char *key, const char *id, bool *found,
                          struct error *err);

/* A string or a number's digits at a dotted path, or NULL. */
const char *record_text(const struct json *record, const char *path);

/* How the execution ended, for a receipt or the refusal of a bundle; NULL for any other record. */
const char *record_ending(const struct json *record);

bool ending_is_known(const char *name);

/* "host:port" as a rule spells it; the host alone for a DNS query, whose port is 0. */
const char *destination_text(struct arena *arena, const char *host, uint32_t port);

/* That, for a `network` event or an entry in a receipt's list. */
const char *decision_destination(struct arena *arena, const struct json *decision);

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
