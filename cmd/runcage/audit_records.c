/* `audit show`, and the printing of records that `audit list` shares with it. */
#include "cmd/runcage/audit.h"

#include "base/text.h"
#include "cmd/runcage/table.h"
#include "libcontainer-c/audit/search.h"

#include <stdio.h>
#include <string.h>

struct printing {
    const struct audit_call *call;
    uint64_t printed;
    bool after_network;
};

void audit_print_item(uint64_t *printed, struct bytes line)
{
    printf("%s", (*printed)++ == 0 ? "[\n" : ",\n");
    json_print_text(stdout, line);
}

void audit_end_items(uint64_t printed)
{
    printf("%s]\n", printed == 0 ? "[" : "\n");
}

const char *audit_cell(struct arena *arena, const struct json *record, const char *path, int most)
{
    const char *text = record_text(record, path);

    return text ? arena_strndup(arena, text, strnlen(text, (size_t)most)) : "-";
}

static const char *flatten(struct arena *arena, const struct json *value)
{
    string_list parts = {0};

    if (value->type == JSON_BOOL)
        return value->truth ? "true" : "false";
    for (const struct json *part = value->first; part; part = part->next)
        if (part->type != JSON_NULL)
            LIST_PUSH(arena, parts,
                      value->type == JSON_OBJECT
                          ? arena_format(arena, "%s=%s", part->key, flatten(arena, part))
                          : flatten(arena, part));
    return value->text ? value->text : parts.count > 0 ? strings_join(arena, parts, " ") : "-";
}

static const char *describe_network_decision(struct arena *arena, const struct json *decision)
{
    const char *reason = record_text(decision, "reason");

    return arena_format(arena, "%s %s%s, count %s", audit_cell(arena, decision, "verdict", 20),
                        decision_destination(arena, decision),
                        text_is_empty(reason) ? "" : arena_format(arena, " (%s)", reason),
                        audit_cell(arena, decision, "count", 20));
}

static const char *describe_item(struct arena *arena, const char *list, const struct json *item)
{
    if (text_equal(list, "decisions"))
        return arena_format(arena, "%s %s (%s)", audit_cell(arena, item, "action", 20),
                            audit_cell(arena, item, "subject", 300), audit_cell(arena, item, "key", 40));
    if (text_equal(list, "incomplete"))
        return arena_format(arena, "%s: %s%s", audit_cell(arena, item, "subject", 300),
                            audit_cell(arena, item, "reason", 300),
                            record_text(item, "key") ? arena_format(arena, " (%s)", record_text(item, "key"))
                                                     : "");
    if (text_equal(list, "network"))
        return arena_format(arena, "%s, %s bytes sent, %s received", describe_network_decision(arena, item),
                            audit_cell(arena, item, "bytesSent", 20),
                            audit_cell(arena, item, "bytesReceived", 20));
    return flatten(arena, item);
}

/* A list of objects gets a row for each. */
static void add_member(struct table *table, const struct json *member)
{
    if (member->type != JSON_ARRAY || !member->first || member->first->type != JSON_OBJECT) {
        TABLE_ADD(table, member->key, flatten(table->arena, member));
        return;
    }
    for (const struct json *item = member->first; item; item = item->next)
        TABLE_ADD(table, item == member->first ? member->key : "",
                  describe_item(table->arena, member->key, item));
}

/* There can be many network events, so each is one line, and a run of them is one block. */
static void print_record(struct printing *printing, const struct json *record, bool of_network)
{
    OWNED_ARENA arena = {0};
    struct table heading = {.arena = &arena, .indent = ""};

    TABLE_ADD(&heading, audit_cell(&arena, record, "event", 20), audit_cell(&arena, record, "time", 40),
              arena_format(&arena, "record %s", audit_cell(&arena, record, "seq", 20)),
              of_network ? describe_network_decision(&arena, record) : NULL);
    printf("%s", printing->printed++ > 0 && !(of_network && printing->after_network) ? "\n" : "");
    printing->after_network = of_network;
    table_print(&heading);
    if (!of_network) {
        static const char *const in_heading[] = {"v", "seq", "prev", "time", "event"};
        struct table members = {.arena = &arena, .indent = "  ", .least_width = 19};
        JSON_FOR_EACH (member, record)
            if (!strings_contain(STRINGS_OF(in_heading), member->key))
                add_member(&members, member);
        table_print(&members);
    }
}

static void show_one(void *context, struct bytes line, const struct json *record)
{
    struct printing *printing = context;

    if (printing->call->json)
        audit_print_item(&printing->printed, line);
    else
        print_record(printing, record, text_equal(record_text(record, "event"), "network"));
}

bool audit_show(const struct audit_call *call, struct error *err)
{
    struct printing printing = {.call = call};
    OWNED_SEARCH search = NEW_SEARCH(call->arena);

    if (!search_open(&search, call->log.path, call->is_own_log, err) ||
        !search_execution(&search, call->operand, show_one, &printing, err))
        return false;
    if (call->json)
        audit_end_items(printing.printed);
    return true;
}
