/* config.json, and the parts of it that `exec` and `update` are given. */
#include "tests/fuzz/support/fuzz.h"

#include "spec/config.h"

MUTATE_AS_JSON

static struct bytes encode(struct arena *arena, const struct schema *schema, const void *value)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    schema_encode(schema, value, NULL, writer);
    return json_end(writer);
}

/* What is written is saved, and read again by later verbs: it must be valid, and mean the same. */
static void read_as(struct arena *arena, const struct schema *schema, struct bytes text)
{
    void *first = arena_alloc(arena, 1, schema->size);
    void *second = arena_alloc(arena, 1, schema->size);
    unsupported_list unsupported;

    if (!config_part_parse(arena, "input", text, schema, first, &unsupported, &err)) {
        require(text_starts_with(err.message, "input:"));
        return;
    }
    const struct bytes written = encode(arena, schema, first);
    require(config_part_parse(arena, "written", written, schema, second, &unsupported, &err));
    require_same(written, encode(arena, schema, second));
    FOR_EACH (unsupported_field, unsupported)
        require(unsupported_field->kind == FIELD_REFUSED);
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    read_as(arena,
            strstr(input.data, "ociVersion") ? &config_schema
            : strstr(input.data, "cwd")      ? &process_schema
                                             : &resources_schema,
            input);
}
