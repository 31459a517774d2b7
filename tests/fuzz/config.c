/* config.json, and the parts of it that `exec` and `update` are given. */
#include "tests/fuzz/support/fuzz.h"

#include "spec/config.h"

MUTATE_AS_JSON

static struct bytes encode(struct arena *arena, const struct shape *shape, const void *value)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    shape_encode(shape, value, NULL, writer);
    return json_end(writer);
}

/* What is written is saved, and read again by later verbs: it must be valid, and mean the same. */
static void read_as(struct arena *arena, const struct shape *shape, struct bytes text)
{
    void *first = arena_alloc(arena, 1, shape->size);
    void *second = arena_alloc(arena, 1, shape->size);
    oddity_list oddities;

    if (!config_part_parse(arena, "input", text, shape, first, &oddities, &err)) {
        require(text_starts_with(err.message, "input:"));
        return;
    }
    const struct bytes written = encode(arena, shape, first);
    require(config_part_parse(arena, "written", written, shape, second, &oddities, &err));
    require_same(written, encode(arena, shape, second));
    FOR_EACH (oddity, oddities)
        require(oddity->kind == ODD_REFUSED);
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    read_as(arena,
            strstr(input.data, "ociVersion") ? &config_shape
            : strstr(input.data, "cwd")      ? &process_shape
                                             : &resources_shape,
            input);
}
