/* Writes JSON into an arena through yajl's generator. */
#include "spec/json.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <yajl/yajl_gen.h>

struct json_writer {
    struct arena *arena;
    enum json_layout layout;
    yajl_gen generator;
    struct bytes text;
    size_t capacity;
};

/* yajl's generator takes its memory from the arena. It never resizes a block, because its output goes to
 * `append` and not to a buffer of its own. */
static void *allocate(void *arena, size_t size)
{
    return arena_alloc(arena, 1, size);
}

static void *never_resize(void *arena, void *memory, size_t size)
{
    (void)arena, (void)memory, (void)size;
    return NULL;
}

static void leave_to_arena(void *arena, void *memory)
{
    (void)arena, (void)memory;
}

static void append(void *context, const char *bytes, size_t length)
{
    struct json_writer *writer = context;

    if (writer->text.length + length >= writer->capacity) {
        writer->capacity = 2 * (writer->text.length + length) + 1024;

        char *larger = arena_alloc(writer->arena, writer->capacity, 1);
        writer->text.data =
            writer->text.data ? memcpy(larger, writer->text.data, writer->text.length) : larger;
    }
    memcpy(writer->text.data + writer->text.length, bytes, length);
    writer->text.length += length;
}

struct json_writer *json_begin(struct arena *arena, enum json_layout layout)
{
    const yajl_alloc_funcs memory = {allocate, never_resize, leave_to_arena, arena};
    struct json_writer *writer = arena_alloc(arena, 1, sizeof *writer);

    *writer = (struct json_writer){.arena = arena, .layout = layout, .generator = yajl_gen_alloc(&memory)};
    yajl_gen_config(writer->generator, yajl_gen_print_callback, append, writer);
    yajl_gen_config(writer->generator, yajl_gen_beautify, layout == JSON_INDENTED);
    yajl_gen_config(writer->generator, yajl_gen_indent_string, "  ");
    return writer;
}

/* Writes nothing for NULL, which is the key of the root and of an array's items. */
static void put_text(struct json_writer *writer, const char *text)
{
    if (!text)
        return;

    const size_t length = strlen(text);
    char *repaired = text_is_utf8(text, length) ? NULL : arena_alloc(writer->arena, length, 3);
    char *end = repaired;

    for (size_t at = 0; repaired && at < length;) {
        const size_t step = text_utf8_length(text + at, length - at);

        end = step > 0 ? mempcpy(end, text + at, step) : mempcpy(end, "\xef\xbf\xbd", 3);
        at += step > 0 ? step : 1;
    }
    yajl_gen_string(writer->generator, (const unsigned char *)(repaired ? repaired : text),
                    repaired ? (size_t)(end - repaired) : length);
}

void json_open_object(struct json_writer *writer, const char *key)
{
    put_text(writer, key);
    yajl_gen_map_open(writer->generator);
}

void json_close_object(struct json_writer *writer)
{
    yajl_gen_map_close(writer->generator);
}

void json_open_array(struct json_writer *writer, const char *key)
{
    put_text(writer, key);
    yajl_gen_array_open(writer->generator);
}

void json_close_array(struct json_writer *writer)
{
    yajl_gen_array_close(writer->generator);
}

void json_put_string(struct json_writer *writer, const char *key, const char *value)
{
    put_text(writer, key);
    if (value)
        put_text(writer, value);
    else
        yajl_gen_null(writer->generator);
}

void json_put_strings(struct json_writer *writer, const char *key, string_list values)
{
    json_open_array(writer, key);
    FOR_EACH (value, values)
        json_put_string(writer, NULL, *value);
    json_close_array(writer);
}

void json_put_bool(struct json_writer *writer, const char *key, bool value)
{
    put_text(writer, key);
    yajl_gen_bool(writer->generator, value);
}

void json_put_number(struct json_writer *writer, const char *key, const char *digits)
{
    put_text(writer, key);
    yajl_gen_number(writer->generator, digits, strlen(digits));
}

void json_put_i64(struct json_writer *writer, const char *key, int64_t value)
{
    put_text(writer, key);
    yajl_gen_integer(writer->generator, value);
}

void json_put_u64(struct json_writer *writer, const char *key, uint64_t value)
{
    char digits[24];

    text_format(digits, sizeof digits, "%" PRIu64, value);
    json_put_number(writer, key, digits);
}

struct bytes json_end(struct json_writer *writer)
{
    yajl_gen_free(writer->generator);
    if (writer->layout == JSON_ONE_LINE)
        append(writer, "\n", 1);
    return writer->text;
}
