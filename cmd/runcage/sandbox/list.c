/* `sandbox list` and `sandbox show`. */
#include "base/clock.h"
#include "base/number.h"
#include "cmd/runcage/sandbox/ports.h"
#include "cmd/runcage/table.h"
#include "libcontainer-c/session/revival.h"

#include <inttypes.h>
#include <stdio.h>

struct listing_flags {
    bool json, quiet;
};

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

static const char *status_of(const struct session_record *record)
{
    return record->paused ? "paused" : "running";
}

static const char *time_left(struct arena *arena, const struct session_record *record)
{
    return record->end_ms ? span_text(arena, calendar_now_ms(), record->end_ms) : "-";
}

static const char *forwards_of(struct arena *arena, const struct session_record *record)
{
    string_list forwards = {0};

    FOR_EACH (forward, record->forwards)
        LIST_PUSH(arena, forwards,
                  arena_format(arena, FORWARD_ADDRESS "->%u", forward->host_port, forward->port));
    return forwards.count > 0 ? strings_join(arena, forwards, ", ") : "-";
}

static void print_table(struct arena *arena, session_record_list records)
{
    struct table table = {.arena = arena, .indent = ""};

    TABLE_ADD(&table, "ID", "NAME", "STATUS", "PROFILE", "TENANT", "AGE", "ENDS IN", "FORWARDS");
    FOR_EACH (record, records)
        TABLE_ADD(&table, record->id, or_dash(record->settings.name), status_of(record), record->profile,
                  or_dash(record->settings.tenant), span_text(arena, record->started_ms, calendar_now_ms()),
                  time_left(arena, record), forwards_of(arena, record));
    table_print(&table);
}

static bool list(struct call *call, struct error *err)
{
    const struct listing_flags *flags = call->flags;
    session_record_list records;

    if (flags->json && flags->quiet)
        return fail(err, "--json and --quiet exclude each other");
    if (!lasting_list(call->arena, &call->runtime, &records, err) ||
        !parked_list(call->arena, NULL, &records, err))
        return false;
    if (flags->quiet) {
        FOR_EACH (record, records)
            printf("%s\n", record->id);
    } else if (flags->json) {
        print_json_line(schema_format(call->arena, &session_record_list_schema, &records));
    } else {
        print_table(call->arena, records);
    }
    return true;
}

struct details {
    struct session_record record;
    command_list commands;
    const struct metrics_sample *usage; /* may be NULL */
};

static const char *usage_text(struct arena *arena, uint64_t used, uint64_t limit)
{
    return arena_format(arena, "%.1fMiB of %s", (double)used / (1 << 20),
                        limit ? quantity_format(limit, UNIT_BYTES).text : "no limit");
}

static void print_details(struct arena *arena, const struct details *details)
{
    const struct session_record *record = &details->record;
    struct table table = {.arena = arena, .indent = ""};

    TABLE_ADD(&table, "id", record->id);
    TABLE_ADD(&table, "name", or_dash(record->settings.name));
    TABLE_ADD(&table, "status", status_of(record));
    TABLE_ADD(&table, "profile", record->profile);
    TABLE_ADD(&table, "backend", record->backend);
    TABLE_ADD(&table, "tenant", or_dash(record->settings.tenant));
    FOR_EACH (pair, record->settings.metadata)
        TABLE_ADD(&table, "metadata", arena_format(arena, "%s=%s", pair->key, pair->value));
    TABLE_ADD(&table, "execution", record->execution);
    TABLE_ADD(&table, "age", span_text(arena, record->started_ms, calendar_now_ms()));
    TABLE_ADD(&table, "ends in", time_left(arena, record));
    TABLE_ADD(&table, "cpus",
              record->millicpus ? quantity_format(record->millicpus, UNIT_CPUS).text : "no limit");
    if (details->usage) {
        TABLE_ADD(&table, "memory", usage_text(arena, details->usage->memory_used, record->memory_bytes));
        TABLE_ADD(&table, "disk", usage_text(arena, details->usage->disk_used, record->disk_bytes));
    }
    TABLE_ADD(&table, "forwards", forwards_of(arena, record));
    table_print(&table);
}

static void print_commands(struct arena *arena, command_list commands)
{
    struct table table = {.arena = arena, .indent = ""};

    TABLE_ADD(&table, "PID", "COMMAND");
    FOR_EACH (command, commands)
        TABLE_ADD(&table, arena_format(arena, "%" PRIu32, command->pid),
                  strings_join(arena, command->args, " "));
    printf("\n");
    table_print(&table);
}

static void print_details_json(struct arena *arena, struct details *details)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    /* Variables often hold credentials, and what `show` prints gets pasted into reports. */
    FOR_EACH (command, details->commands)
        command->env = (string_list){0};
    json_open_object(writer, NULL);
    schema_encode_members(&session_record_schema, &details->record, writer);
    if (details->usage)
        schema_encode(metrics_list_schema.item, details->usage, "usage", writer);
    if (!details->record.paused)
        schema_encode(&command_list_schema, &details->commands, "commands", writer);
    json_close_object(writer);
    print_json_line(json_end(writer));
}

/* A paused sandbox is not asked for its commands, since that would wake one that resumes on traffic. */
static bool ask_for_details(const struct call *call, const char *id, struct details *details,
                            struct error *err)
{
    const struct session_request record = {.ask = ASK_SHOW};
    const struct session_request commands = {.ask = ASK_COMMANDS};
    const struct session_request metrics = {.ask = ASK_METRICS};
    metrics_list samples;

    if (!client_query(call, id, &record, &session_record_schema, &details->record, err) ||
        !client_query(call, id, &metrics, &metrics_list_schema, &samples, err))
        return false;
    details->usage = samples.count > 0 ? &samples.items[samples.count - 1] : NULL;
    return details->record.paused ||
           client_query(call, id, &commands, &command_list_schema, &details->commands, err);
}

static bool show(struct call *call, struct error *err)
{
    const struct listing_flags *flags = call->flags;
    const char *id = client_find(call, call->operands.items[0], err);
    struct details details = {0};

    if (!id || !ask_for_details(call, id, &details, err))
        return false;
    if (flags->json) {
        print_details_json(call->arena, &details);
        return true;
    }
    print_details(call->arena, &details);
    if (details.commands.count > 0)
        print_commands(call->arena, details.commands);
    return true;
}

static const struct flag list_flags[] = {
    FLAG(struct listing_flags, "json", NULL, NULL, "print JSON", json),
    FLAG(struct listing_flags, "quiet", "q", NULL, "print the IDs alone", quiet),
    {0},
};

const struct verb verb_sandbox_list = {
    .name = "sandbox list",
    .operands = "",
    .summary = "list the sandboxes, the newest first",
    .flags = list_flags,
    .flags_size = sizeof(struct listing_flags),
    .takes_global_flags = true,
    .run = list,
};

static const struct flag show_flags[] = {
    FLAG(struct listing_flags, "json", NULL, NULL, "print JSON", json),
    {0},
};

const struct verb verb_sandbox_show = {
    .name = "sandbox show",
    TAKES_ID,
    .summary = "show a sandbox's limits, usage, forwards and running commands",
    .flags = show_flags,
    .flags_size = sizeof(struct listing_flags),
    .takes_global_flags = true,
    .run = show,
};
