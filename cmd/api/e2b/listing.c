#include "cmd/api/e2b/listing.h"

#include "base/text.h"
#include "cmd/api/head.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

/* The SDKs encode each key and value twice before they make a query of it, which encodes them once more. */
static const char *decode_twice(struct arena *arena, char *text)
{
    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = ' ';

    const char *once = head_unescape(arena, text, strlen(text));
    return once ? head_unescape(arena, once, strlen(once)) : NULL;
}

static bool read_metadata(struct arena *arena, const char *text, struct list_query *listing)
{
    char *rest = *text ? arena_strdup(arena, text) : NULL;

    for (char *value; (value = strsep(&rest, "&"));) {
        char *key = strsep(&value, "=");
        const struct pair pair = {decode_twice(arena, key), value ? decode_twice(arena, value) : NULL};

        if (!pair.key || !pair.value)
            return false;
        LIST_PUSH(arena, listing->metadata, pair);
    }
    return true;
}

static bool read_states(struct arena *arena, const char *text, struct list_query *listing)
{
    char *rest = *text ? arena_strdup(arena, text) : NULL;

    for (const char *state; (state = strsep(&rest, ","));) {
        if (!text_equal(state, "running") && !text_equal(state, "paused"))
            return false;
        *(text_equal(state, "running") ? &listing->running : &listing->paused) = true;
    }
    return true;
}

static bool read_template(struct arena *arena, const char *text, struct list_query *listing)
{
    (void)arena;
    listing->template = text;
    return true;
}

static bool read_start(struct arena *arena, const char *text, struct list_query *listing)
{
    struct tm date = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &date);
    int64_t ms = 0;

    (void)arena;
    if (rest && *rest == '.')
        for (int64_t weight = 100; *++rest >= '0' && *rest <= '9'; weight /= 10)
            ms += (*rest - '0') * weight;
    rest = rest ? strptime(rest, "%z", &date) : NULL;

    /* timegm clears the offset. */
    const int64_t offset = date.tm_gmtoff;
    ms += (timegm(&date) - offset) * 1000;
    listing->started_from_ms = (uint64_t)MAX(ms, 0);
    return rest && !*rest;
}

static bool read_order(struct arena *arena, const char *text, struct list_query *listing)
{
    (void)arena;
    listing->oldest_first = text_equal(text, "asc");
    return listing->oldest_first || text_equal(text, "desc");
}

static bool read_limit(struct arena *arena, const char *text, struct list_query *listing)
{
    (void)arena;
    return number_parse_u64(text, &listing->limit) && listing->limit >= 1 &&
           listing->limit <= MAX_PAGE_LENGTH;
}

static bool read_token(struct arena *arena, const char *text, struct list_query *listing)
{
    char *id = arena_strdup(arena, text);
    const char *started = strsep(&id, "-");

    listing->previous.id = id;
    return id && number_parse_u64(started, &listing->previous.started_ms);
}

static const struct parameter {
    const char *name;
    bool (*read)(struct arena *arena, const char *text, struct list_query *listing);
    const char *expected;
} parameters[] = {
    {"metadata", read_metadata, "KEY=VALUE&KEY=VALUE, percent-encoded"},
    {"state", read_states, "running, paused, or both with a comma between"},
    {"template", read_template, "a template's name"},
    {"startedAfter", read_start, "a date such as 2030-01-31T12:00:00Z"},
    {"order", read_order, "asc or desc"},
    {"limit", read_limit, "a number from 1 to 100"},
    {"nextToken", read_token, "the X-Next-Token of the page before"},
    {0},
};

bool listing_parse(struct arena *arena, pair_list query, struct list_query *listing, struct error *err)
{
    FOR_EACH (given, query) {
        const struct parameter *parameter = parameters;

        while (parameter->name && !text_equal(parameter->name, given->key))
            parameter++;
        if (!parameter->name)
            return fail(err, "runcage does not know the parameter \"%.80s\"", given->key);
        if (!parameter->read(arena, given->value, listing))
            return fail(err, "%s: expected %s", parameter->name, parameter->expected);
    }
    return true;
}

static bool is_on_earlier_page(const struct list_query *listing, const struct session_record *record)
{
    if (!listing->previous.id)
        return false;

    const int order = session_record_compare(record, &listing->previous);
    return listing->oldest_first ? order >= 0 : order <= 0;
}

static bool is_shown(const struct list_query *listing, const struct session_record *record)
{
    FOR_EACH (wanted, listing->metadata)
        if (!text_equal(pairs_find(record->settings.metadata, wanted->key), wanted->value))
            return false;
    return (listing->running == listing->paused || listing->paused == record->paused) &&
           (!listing->template || text_equal(listing->template, record->settings.template)) &&
           record->started_ms >= listing->started_from_ms && !is_on_earlier_page(listing, record);
}

session_record_list listing_select(struct arena *arena, const struct list_query *listing,
                                   session_record_list all, const char **next_token)
{
    const struct session_record *last = NULL;
    session_record_list page = {0};

    *next_token = NULL;
    for (size_t i = 0; i < all.count; i++) {
        const struct session_record *record = &all.items[listing->oldest_first ? all.count - 1 - i : i];

        if (!is_shown(listing, record))
            continue;
        if (last && page.count == listing->limit) {
            *next_token = arena_format(arena, "%" PRIu64 "-%s", last->started_ms, last->id);
            break;
        }
        LIST_PUSH(arena, page, *record);
        last = record;
    }
    return page;
}
