/* Adds up the audit log's records. Denied connections need care: a gateway's `network` records give running
 * totals now and then, and every container that shares the gateway repeats them in its receipt. So only the
 * highest count of each gateway is taken, and not the sum. */
#include "libcontainer-c/audit/stats.h"

#include "base/number.h"
#include "base/text.h"
#include "libcontainer-c/audit/records.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct counting {
    const struct record_filter *filter;
    struct log_stats *stats;
    void *by_gateway; /* a tsearch tree of the highest count seen for each gateway, destination and reason */
    void *by_destination; /* a tsearch tree in which `count` is an index into `stats->denied` */
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct tally *)a)->name, ((const struct tally *)b)->name);
}

static struct tally *find(void *const *tree, const char *name)
{
    struct tally **found = tfind(&(struct tally){.name = name}, tree, compare_names);

    return found ? *found : NULL;
}

static struct tally *insert(struct arena *arena, void **tree, const char *name, uint64_t count)
{
    struct tally *tally = arena_alloc(arena, 1, sizeof *tally);

    *tally = (struct tally){arena_strdup(arena, name), count};
    (void)tsearch(tally, tree, compare_names);
    return tally;
}

/* Counts the attempts that are new in `decision`, which is either a `network` record itself, or an entry of
 * a receipt's list. Records that are not `wanted` add nothing, but must still be seen in order. */
static void add_denials(struct counting *counting, const struct json *record, const struct json *decision,
                        bool wanted)
{
    OWNED_ARENA arena = {0};
    struct log_stats *stats = counting->stats;
    const char *pod = record_text(record, "pod.uid");
    const char *owner = pod ? pod : record_text(record, "execution");
    const char *reason = record_text(decision, "reason");
    const char *digits = record_text(decision, "count");
    uint64_t count = 0;

    if (!text_equal(record_text(decision, "verdict"), "denied") || !owner || !digits ||
        !number_parse_u64(digits, &count))
        return;

    const char *destination = decision_destination(&arena, decision);
    const char *key = arena_format(&arena, "%s %s %s", owner, destination, reason ? reason : "");
    struct tally *counted = find(&counting->by_gateway, key);

    /* A receipt that no `network` record preceded belongs to a container that joined another's network. Its
     * figures are counted under that other container. */
    if (!counted && decision != record)
        return;
    if (!counted)
        counted = insert(stats->arena, &counting->by_gateway, key, 0);

    /* A pod that gets a new sandbox keeps its uid, and its new gateway counts from 1. */
    if (decision == record && count == 1)
        counted->count = 0;
    if (!wanted || count <= counted->count)
        return;

    const struct tally *total = find(&counting->by_destination, destination);
    if (!total) {
        total = insert(stats->arena, &counting->by_destination, destination, stats->denied.count);
        LIST_PUSH(stats->arena, stats->denied, (struct tally){total->name, 0});
    }
    stats->denied.items[total->count].count += count - counted->count;
    counted->count = count;
}

static void leave_to_arena(void *tally)
{
    (void)tally;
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
    JSON_FOR_EACH (cap, json_member(record, "capsHit"))
        tally_add(stats->arena, &stats->caps_hit, cap->text, 1);
    JSON_FOR_EACH (secret, json_member(record, "secrets"))
        tally_add(stats->arena, &stats->secrets, secret->text, 1);
    if (lifetime && number_parse_u64(lifetime, &ms))
        LIST_PUSH(stats->arena, stats->lifetimes_ms, ms);
}

static void count_record(void *context, struct bytes line, const struct json *record)
{
    struct counting *counting = context;
    const bool wanted = filter_matches(counting->filter, record);

    (void)line;
    if (text_equal(record_text(record, "event"), "network"))
        add_denials(counting, record, record, wanted);
    JSON_FOR_EACH (entry, json_member(record, "network"))
        add_denials(counting, record, entry, wanted);
    if (wanted)
        add_up(counting->stats, record);
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

bool log_stats(const char *log, const struct record_filter *filter, struct log_stats *stats,
               struct error *err)
{
    struct counting counting = {.filter = filter, .stats = stats};
    const bool read = log_query(log, &(struct record_filter){0}, count_record, &counting, err);

    tdestroy(counting.by_gateway, leave_to_arena);
    tdestroy(counting.by_destination, leave_to_arena);
    if (stats->lifetimes_ms.count > 1)
        qsort(stats->lifetimes_ms.items, stats->lifetimes_ms.count, sizeof(uint64_t), compare_numbers);
    return read;
}
