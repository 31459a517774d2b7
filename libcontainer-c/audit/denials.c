#include "libcontainer-c/audit/denials.h"

#include "base/number.h"
#include "base/text.h"

#include <search.h>
#include <string.h>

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

/* In this tree, a count is a place among the totals. */
static void add_to_total(struct denials *denials, const char *destination, uint64_t more)
{
    const struct tally *place = find(&denials->by_destination, destination);

    if (!place) {
        place = insert(denials->arena, &denials->by_destination, destination, denials->totals->count);
        LIST_PUSH(denials->arena, *denials->totals, (struct tally){place->name, 0});
    }
    denials->totals->items[place->count].count += more;
}

/* `decision` is the record itself, or an entry of a receipt's list. */
static void add_decision(struct denials *denials, const struct json *record, const struct json *decision,
                         bool wanted)
{
    OWNED_ARENA arena = {0};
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
    struct tally *counted = find(&denials->by_gateway, key);

    /* A receipt with no event behind it is that of a container that joined another's network. */
    if (!counted && decision != record)
        return;
    if (!counted)
        counted = insert(denials->arena, &denials->by_gateway, key, 0);

    /* A pod that gets a new sandbox keeps its uid, and its new gateway counts from 1. */
    if (decision == record && count == 1)
        counted->count = 0;
    if (wanted && count > counted->count) {
        add_to_total(denials, destination, count - counted->count);
        counted->count = count;
    }
}

void denials_add(struct denials *denials, const struct json *record, bool wanted)
{
    const struct json *list = json_member(record, "network");

    if (text_equal(record_text(record, "event"), "network"))
        add_decision(denials, record, record, wanted);
    for (const struct json *entry = list ? list->first : NULL; entry; entry = entry->next)
        add_decision(denials, record, entry, wanted);
}

static void leave_to_arena(void *tally)
{
    (void)tally;
}

void denials_close(struct denials *denials)
{
    tdestroy(denials->by_gateway, leave_to_arena);
    tdestroy(denials->by_destination, leave_to_arena);
}
