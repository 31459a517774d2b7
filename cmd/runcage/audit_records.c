/* `audit list` and `audit show`. */
#include "cmd/runcage/audit.h"

#include "base/text.h"
#include "cmd/runcage/table.h"

#include <stdio.h>
#include <string.h>

enum { LEAST_ID_PREFIX = 6 };

struct printing {
    const struct audit_call *call;
    struct table table;
    uint64_t printed;
    const char *execution;
    const char *pod; /* the execution's pod's uid; may be NULL */
    bool ambiguous;
    bool after_network;
};

static void print_json_item(struct printing *printing, struct bytes line)
{
    printf("%s", printing->printed++ == 0 ? "[\n" : ",\n");
    json_print_text(stdout, line);
}

static void end_json(const struct printing *printing)
{
    printf("%s]\n", printing->printed == 0 ? "[" : "\n");
}

static const char *cell(struct arena *arena, const struct json *record, const char *path, int most)
{
    const char *text = record_text(record, path);

    return text ? arena_format(arena, "%.*s", most, text) : "-";
}

static void list_one(void *context, struct bytes line, const struct json *record)
{
    struct printing *printing = context;
    OWNED_ARENA arena = {0};

    if (record_ending(record) && printing->call->json)
        print_json_item(printing, line);
    else if (record_ending(record))
        TABLE_ADD(&printing->table, cell(&arena, record, "time", 19), cell(&arena, record, "execution", 12),
                  cell(&arena, record, "container", 20), cell(&arena, record, "profile", 20),
                  cell(&arena, record, "principal", 24), record_ending(record),
                  cell(&arena, record, "exitCode", 4), cell(&arena, record, "usage.wallMs", 12),
                  cell(&arena, record, "program", 40));
}

bool audit_list(const struct audit_call *call, struct error *err)
{
    struct printing printing = {.call = call, .table = {.arena = call->arena, .indent = ""}};

    TABLE_ADD(&printing.table, "TIME (UTC)", "EXECUTION", "CONTAINER", "PROFILE", "PRINCIPAL", "ENDING",
              "STATUS", "WALL MS", "PROGRAM");
    if (!log_query(call->log.path, &call->filter, list_one, &printing, err))
        return false;
    if (call->json)
        end_json(&printing);
    else
        table_print(&printing.table);
    return true;
}

/* A container's ID may be used again, and then means its latest execution. */
static void find_execution(void *context, struct bytes line, const struct json *record)
{
    struct printing *printing = context;
    const char *id = printing->call->operand;
    const char *execution = record_text(record, "execution");
    const bool by_prefix = execution && strlen(id) >= LEAST_ID_PREFIX && text_starts_with(execution, id);

    (void)line;
    if (!execution || !(by_prefix || text_equal(id, record_text(record, "container"))))
        return;
    if (!text_equal(execution, printing->execution)) {
        printing->ambiguous |= by_prefix && printing->execution;
        printing->execution = arena_strdup(printing->call->arena, execution);
        printing->pod = NULL;
    }
    if (!printing->pod && record_text(record, "pod.uid"))
        printing->pod = arena_strdup(printing->call->arena, record_text(record, "pod.uid"));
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

    return arena_format(arena, "%s %s%s, count %s", cell(arena, decision, "verdict", 20),
                        decision_destination(arena, decision),
                        text_is_empty(reason) ? "" : arena_format(arena, " (%s)", reason),
                        cell(arena, decision, "count", 20));
}

static const char *describe_item(struct arena *arena, const char *list, const struct json *item)
{
    if (text_equal(list, "decisions"))
        return arena_format(arena, "%s %s (%s)", cell(arena, item, "action", 20),
                            cell(arena, item, "subject", 300), cell(arena, item, "key", 40));
    if (text_equal(list, "incomplete"))
        return arena_format(
            arena, "%s: %s%s", cell(arena, item, "subject", 300), cell(arena, item, "reason", 300),
            record_text(item, "key") ? arena_format(arena, " (%s)", record_text(item, "key")) : "");
    if (text_equal(list, "network"))
        return arena_format(arena, "%s, %s bytes sent, %s received", describe_network_decision(arena, item),
                            cell(arena, item, "bytesSent", 20), cell(arena, item, "bytesReceived", 20));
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

static void print_members(struct arena *arena, const struct json *record)
{
    static const char *const in_heading[] = {"v", "seq", "prev", "time", "event"};
    struct table members = {.arena = arena, .indent = "  ", .least_width = 19};

    for (const struct json *member = record->first; member; member = member->next)
        if (!strings_contain((string_list){(const char **)in_heading, COUNT_OF(in_heading), 0}, member->key))
            add_member(&members, member);
    table_print(&members);
}

/* There can be many network events, so each is one line, and a run of them is one block. */
static void print_record(struct printing *printing, const struct json *record, bool of_network)
{
    OWNED_ARENA arena = {0};
    struct table heading = {.arena = &arena, .indent = ""};

    TABLE_ADD(&heading, cell(&arena, record, "event", 20), cell(&arena, record, "time", 40),
              arena_format(&arena, "record %s", cell(&arena, record, "seq", 20)),
              of_network ? describe_network_decision(&arena, record) : NULL);
    printf("%s", printing->printed++ > 0 && !(of_network && printing->after_network) ? "\n" : "");
    printing->after_network = of_network;
    table_print(&heading);
    if (!of_network)
        print_members(&arena, record);
}

/* A pod's containers share one gateway, which logs each decision under only one of them. */
static void show_one(void *context, struct bytes line, const struct json *record)
{
    struct printing *printing = context;
    const bool of_network = text_equal(record_text(record, "event"), "network");

    if (!text_equal(record_text(record, "execution"), printing->execution) &&
        !(of_network && text_equal(record_text(record, "pod.uid"), printing->pod)))
        return;
    if (printing->call->json)
        print_json_item(printing, line);
    else
        print_record(printing, record, of_network);
}

bool audit_show(const struct audit_call *call, struct error *err)
{
    struct printing printing = {.call = call};

    if (!log_query(call->log.path, &call->filter, find_execution, &printing, err))
        return false;
    if (!printing.execution)
        return fail(err, "%s has no execution or container \"%s\"", call->log.path, call->operand);
    if (printing.ambiguous)
        return fail(err, "\"%s\" is the start of more than one execution's ID", call->operand);
    if (!log_query(call->log.path, &call->filter, show_one, &printing, err))
        return false;
    if (call->json)
        end_json(&printing);
    return true;
}
