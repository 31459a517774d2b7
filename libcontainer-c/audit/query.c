/* Reads members of audit records, and filters the log by scanning all of it. search.c uses the index
 * instead. */
#include "libcontainer-c/audit/query.h"

#include "base/number.h"
#include "base/text.h"
#include "libcontainer-c/audit/records.h"

#include <errno.h>
#include <string.h>

const char *record_text(const struct json *record, const char *path)
{
    const size_t length = strcspn(path, ".");

    if (!record || record->type != JSON_OBJECT)
        return NULL;
    JSON_FOR_EACH (member, record)
        if (member->key[0] == path[0] && strncmp(member->key, path, length) == 0 && !member->key[length])
            return path[length] ? record_text(member, path + length + 1) : member->text;
    return NULL;
}

const char *record_ending(const struct json *record)
{
    const char *event = record_text(record, "event");

    if (text_equal(event, "refused") && !record_text(record, "exec") && !record_text(record, "of"))
        return "refused";
    return text_equal(event, "end") ? record_text(record, "ending") : NULL;
}

bool ending_is_known(const char *name)
{
    return text_equal(name, "refused") || name_find(ending_names, name);
}

const char *destination_text(struct arena *arena, const char *host, uint32_t port)
{
    if (text_is_empty(host))
        host = "(no name)";
    if (port == 0)
        return host;
    return strchr(host, ':') ? arena_format(arena, "[%s]:%u", host, port)
                             : arena_format(arena, "%s:%u", host, port);
}

const char *decision_destination(struct arena *arena, const struct json *decision)
{
    const char *digits = record_text(decision, "port");
    uint64_t port = 0;

    return destination_text(arena, record_text(decision, "host"),
                            digits && number_parse_u64(digits, &port) ? (uint32_t)port : 0);
}

bool filter_admits_times(const struct record_filter *filter, const char *earliest, const char *latest)
{
    return (!filter->since || strcmp(latest, filter->since) >= 0) &&
           (!filter->until || strncmp(earliest, filter->until, strlen(filter->until)) <= 0);
}

bool filter_matches(const struct record_filter *filter, const struct json *record)
{
    const char *time = record_text(record, "time");

    return time && filter_admits_times(filter, time, time) &&
           (!filter->principal || text_equal(filter->principal, record_text(record, "principal"))) &&
           (!filter->profile || text_equal(filter->profile, record_text(record, "profile"))) &&
           (!filter->ending || text_equal(filter->ending, record_ending(record)));
}

bool record_query_line(void *context, const struct log_line *line, struct error *err)
{
    const struct record_query *query = context;
    OWNED_ARENA arena = {0};
    const struct json *record = NULL;

    if (json_parse(&arena, line->file, line->text, JSON_STRICT, &record, err) &&
        filter_matches(query->filter, record))
        query->visit(query->context, line->text, record);
    return true;
}

bool log_query(const char *log, const struct record_filter *filter, record_visitor *visit, void *context,
               struct error *err)
{
    return log_read(log, record_query_line, &(struct record_query){filter, visit, context}, err) ||
           err->code == ENOENT;
}

struct lookup {
    const char *event, *key, *id;
    bool found;
};

static bool look_at_line(void *context, const struct log_line *line, struct error *err)
{
    struct lookup *lookup = context;
    OWNED_ARENA arena = {0};
    const struct json *record = NULL;

    lookup->found |= strstr(line->text.data, lookup->id) &&
                     json_parse(&arena, line->file, line->text, JSON_STRICT, &record, err) &&
                     text_equal(record_text(record, "event"), lookup->event) &&
                     text_equal(record_text(record, lookup->key), lookup->id);
    return true;
}

bool log_holds(const char *log, const char *event, const char *key, const char *id, bool *found,
               struct error *err)
{
    struct lookup lookup = {event, key, id, false};
    const bool read = log_read(log, look_at_line, &lookup, err) || err->code == ENOENT;

    *found = lookup.found;
    return read;
}
