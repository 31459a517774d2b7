#include "cmd/runcage/verb.h"

#include "base/text.h"
#include "cmd/runcage/table.h"

#include <inttypes.h>
#include <stdio.h>

struct list_flags {
    const char *format;
    bool quiet;
};

static void print_table(struct arena *arena, state_list states)
{
    struct table table = {.arena = arena, .indent = "", .least_width = 12};

    TABLE_ADD(&table, "ID", "PID", "STATUS", "BUNDLE", "CREATED", "OWNER");
    FOR_EACH (state, states)
        TABLE_ADD(&table, state->id, arena_format(arena, "%" PRId64, state->pid),
                  name_of(status_names, (int)state->status), state->bundle, state->created, state->owner);
    table_print(&table);
}

static void print_json(struct arena *arena, state_list states)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    json_open_array(writer, NULL);
    FOR_EACH (state, states)
        state_encode(state, writer);
    json_close_array(writer);

    /* As runc has it. */
    printf("%s", states.count > 0 ? json_end(writer).data : "null\n");
}

static bool list(struct call *call, struct error *err)
{
    const struct list_flags *flags = call->flags;
    const bool as_json = text_equal(flags->format, "json");
    state_list states;

    if (flags->format && !as_json && !text_equal(flags->format, "table"))
        return fail(err, "invalid format option \"%s\": use table or json", flags->format);
    if (!container_list(call->arena, &call->runtime, &states, err))
        return false;
    if (flags->quiet) {
        FOR_EACH (state, states)
            printf("%s\n", state->id);
    } else {
        (as_json ? print_json : print_table)(call->arena, states);
    }
    return true;
}

static const struct flag flags[] = {
    FLAG(struct list_flags, "format", "f", "FORMAT", "table (default) or json", format),
    FLAG(struct list_flags, "quiet", "q", NULL, "print the IDs alone", quiet),
    {0},
};

const struct verb verb_list = {
    .name = "list",
    .operands = "",
    .summary = "list the containers under --root",
    .flags = flags,
    .flags_size = sizeof(struct list_flags),
    .run = list,
};
