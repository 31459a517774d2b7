/* Finds the audit log's records that match a filter, and reads their members. */
#pragma once

#include "libcontainer-c/audit/reader.h"
#include "spec/json.h"

/* A NULL member matches everything. Times are RFC 3339 strings as in the records, or prefixes of such
 * strings. */
struct record_filter {
    const char *since, *until;
    const char *principal, *profile;
    const char *ending; /* an ending's name, or "refused" */
};

/* Whether any time from `earliest` to `latest` passes the filter. */
bool filter_admits_times(const struct record_filter *filter, const char *earliest, const char *latest);
bool filter_matches(const struct record_filter *filter, const struct json *record);

/* `line` and `record` are freed when the visitor returns. */
typedef void record_visitor(void *context, struct bytes line, const struct json *record);

struct record_query {
    const struct record_filter *filter;
    record_visitor *visit;
    void *context;
};

/* A line_visitor whose context is a `struct record_query`. It parses the line, and visits the record if it
 * matches. */
bool record_query_line(void *context, const struct log_line *line, struct error *err);

/* Visits every matching record. Partly written lines are skipped, and a log that does not exist yet counts as
 * empty. */
MUST_CHECK bool log_query(const char *log, const struct record_filter *filter, record_visitor *visit,
                          void *context, struct error *err);

/* Sets `*found` if the log has a record of this event whose member `key` equals `id`. The whole log is read,
 * and not just its recent part, because the clock may have been set back. */
MUST_CHECK bool log_holds(const char *log, const char *event, const char *key, const char *id, bool *found,
                          struct error *err);

/* Returns the string, or the digits of the number, at a dotted path such as "pod.uid". Returns NULL if there
 * is none. */
const char *record_text(const struct json *record, const char *path);

/* How the execution ended, for a receipt or the refusal of a bundle; NULL for any other record. */
const char *record_ending(const struct json *record);

bool ending_is_known(const char *name);

/* Returns "host:port" as a network rule spells it, or only the host for a DNS query, whose port is 0. */
const char *destination_text(struct arena *arena, const char *host, uint32_t port);

/* Returns destination_text for a `network` record, or for an entry in a receipt's `network` list. */
const char *decision_destination(struct arena *arena, const struct json *decision);
