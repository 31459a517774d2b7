/* What a context of the code interpreter writes to its stdout and stderr. */
#include "tests/fuzz/support/fuzz.h"

#include "cmd/api/interpreter/cell_reader.h"
#include "cmd/api/tenants.h"
#include "libcontainer-c/protocol/link.h"
#include "libcontainer-c/protocol/service.h"
#include "spec/json_check.h"

/* All that a reader yields, in a form that does not show how the data was cut. */
struct account {
    struct arena *arena;
    byte_list bytes;
};

static void add_text(struct account *account, struct bytes text)
{
    if (!text.data)
        return;
    require(text_is_utf8(text.data, text.length) && text.data[text.length] == '\0');
    bytes_append(account->arena, &account->bytes, text.data, text.length);
}

static bool add_event(void *account, const struct cell_event *event)
{
    add_text(account, event->text);
    add_text(account, event->name);
    add_text(account, event->traceback);
    for (enum result_format format = 0; format < RESULT_FORMATS; format++) {
        const struct bytes content = event->formats[format];

        add_text(account, content);
        if (content.data && format >= FORMAT_JSON)
            require(json_is_well_formed(content) && strcspn(content.data, "\r\n") == content.length);
    }
    return true;
}

static struct bytes read_cell(struct arena *arena, part_list output, struct bytes errors)
{
    struct account account = {.arena = arena};
    struct cell_reader reader = {.id = 7, .report = add_event, .caller = &account};

    FOR_EACH (piece, output)
        cell_reader_add(&reader, 0, *piece);
    cell_reader_add(&reader, 1, errors);
    add_event(&account, &reader.error);
    add_text(&account, part_of_text(cell_reader_has_ended(&reader) ? "ended" : "cut"));
    cell_reader_free(&reader);
    require(tenant_has_room(0, MAX_TENANT_BYTES));
    return (struct bytes){account.bytes.items, account.bytes.count};
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    struct bytes output = next_section(arena, &input);

    require_same(read_cell(arena, (part_list){&output, 1, 0}, input),
                 read_cell(arena, split_up(arena, output), input));
}
