/* A form that a client uploads, and the lines that a sandbox's operations answer with. */
#include "tests/fuzz/support/fuzz.h"

#include "cmd/api/e2b/file_json.h"
#include "cmd/api/e2b/multipart.h"

static void add_text(struct arena *arena, byte_list *account, const char *text)
{
    bytes_append(arena, account, text, strlen(text) + 1);
}

/* Returns all that the parser yields, in a form that does not show how the data was cut. */
static struct bytes read_form(struct arena *arena, const char *type, part_list pieces)
{
    struct multipart *form = arena_alloc(arena, 1, sizeof *form);
    enum multipart_step step =
        multipart_begin(form, type, &err) ? MULTIPART_NEEDS_INPUT : MULTIPART_MALFORMED;
    byte_list account = {0};
    bool is_in_part = false;

    FOR_EACH (piece, pieces) {
        struct bytes rest = *piece;

        while (step != MULTIPART_MALFORMED &&
               (step = multipart_next(form, &rest, &err)) != MULTIPART_NEEDS_INPUT) {
            require(step == MULTIPART_MALFORMED || is_in_part == (step != MULTIPART_HEAD));
            is_in_part = step != MULTIPART_PART_END;
            if (step == MULTIPART_HEAD)
                add_text(
                    arena, &account,
                    arena_format(arena, "%s %s", form->name, form->filename ? form->filename : "(none)"));
            if (step == MULTIPART_DATA)
                bytes_append(arena, &account, form->data.data, form->data.length);
            if (step == MULTIPART_PART_END)
                add_text(arena, &account, "end");
        }
        require(step == MULTIPART_MALFORMED || rest.length == 0);
    }
    add_text(arena, &account,
             step == MULTIPART_MALFORMED   ? "malformed"
             : multipart_is_complete(form) ? "whole"
                                           : "cut");
    return (struct bytes){account.items, account.count};
}

/* An event survives being written and read again, and what a client gets of it is JSON. */
static void check_event(struct arena *arena, struct bytes line)
{
    struct file_event event, again;
    const struct json *root = NULL;

    if (!schema_parse(arena, "a line", line, &file_event_schema, &event, &err) ||
        event.change == CHANGE_STARTED)
        return;

    const struct bytes written = schema_format(arena, &file_event_schema, &event);
    require(schema_parse(arena, "a line", written, &file_event_schema, &again, &err));
    require(text_equal(event.name, again.name));

    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    event_put(writer, NULL, &event);
    require(json_parse(arena, "a reply", json_end(writer), JSON_STRICT, &root, &err));
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    const char *type = next_section(arena, &input).data;
    const part_list pieces = split_up(arena, input);
    OWNED_LINES lines = {0};

    require_same(read_form(arena, type, (part_list){&input, 1, 0}), read_form(arena, type, pieces));
    FOR_EACH (piece, pieces) {
        if (!operation_lines_add(&lines, *piece, &err))
            return;
        for (struct bytes line; operation_lines_take(&lines, &line);)
            check_event(arena, line);
    }
}
