#include "libcontainer-c/audit/query.h"

#include "base/number.h"
#include "base/text.h"
#include "libcontainer-c/audit/denials.h"
#include "libcontainer-c/audit/records.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *record_text(const struct json *record, const char *path)
{
    const size_t length = strcspn(path, ".");

    if (!record || record->type != JSON_OBJECT)
        return NULL;
    for (const struct json *member = record->first; member; member = member->next)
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

static bool matches(const struct record_filter *filter, const struct json *record)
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
        matches(query->filter, record))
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

void tally_add(struct arena *arena, tally_list *tallies, const char *name, uint64_t more)
{
    FOR_EACH (tally, *tallies) {
        if (text_equal(tally->name, name)) {
            tally->count += more;
            return;
        }
    }
    if (name)
        LIST_PUSH(arena, *tallies, (struct tally){arena_strdup(arena, name), more});
}

static const struct json *first_of(const struct json *record, const char *key)
{
    const struct json *list = json_member(record, key);

    return list ? list->first : NULL;
}

static void add_up(struct log_stats *stats, const struct json *record)
{
    const char *teardown = record_text(record, "teardown");
    const char *lifetime = record_text(record, "usage.wallMs");
    uint64_t ms = 0;

    stats->failed_teardowns += teardown && !text_equal(teardown, TEARDOWN_CLEAN);
    if (!record_ending(record))
        return;
    stats->executions++;
    tally_add(stats->arena, &stats->endings, record_ending(record), 1);
    for (const struct json *cap = first_of(record, "capsHit"); cap; cap = cap->next)
        tally_add(stats->arena, &stats->caps_hit, cap->text, 1);
    for (const struct json *secret = first_of(record, "secrets"); secret; secret = secret->next)
        tally_add(stats->arena, &stats->secrets, secret->text, 1);
    if (lifetime && number_parse_u64(lifetime, &ms))
        LIST_PUSH(stats->arena, stats->lifetimes_ms, ms);
}

struct census {
    const struct record_filter *filter;
    struct log_stats *stats;
    struct denials *denials;
};

static void take_in(void *context, struct bytes line, const struct json *record)
{
    const struct census *census = context;
    const bool wanted = matches(census->filter, record);

    (void)line;
    denials_add(census->denials, record, wanted);
    if (wanted)
        add_up(census->stats, record);
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

bool log_stats(const char *log, const struct record_filter *filter, struct log_stats *stats,
               struct error *err)
{
    OWNED_DENIALS denials = {.arena = stats->arena, .totals = &stats->denied};

    if (!log_query(log, &(struct record_filter){0}, take_in, &(struct census){filter, stats, &denials}, err))
        return false;
    if (stats->lifetimes_ms.count > 1)
        qsort(stats->lifetimes_ms.items, stats->lifetimes_ms.count, sizeof(uint64_t), compare_numbers);
    return true;
}
