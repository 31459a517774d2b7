/* Decodes and encodes typed values by walking their schemas. */
#include "spec/schema.h"

#include "base/number.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

/* Every LIST() has this layout. Lists are copied in and out with memcpy, because a cast would break strict
 * aliasing. */
typedef LIST(char) any_list;

/* A hostile document could consist of millions of unsupported fields, so only the first few of each kind are
 * kept. */
enum { MAX_UNSUPPORTED_OF_A_KIND = 16 };

const char *pairs_find(pair_list pairs, const char *key)
{
    FOR_EACH (pair, pairs)
        if (text_equal(pair->key, key))
            return pair->value;
    return NULL;
}

const struct name *name_find(const struct name *names, const char *name)
{
    for (; names->name; names++)
        if (text_equal(names->name, name))
            return names;
    return NULL;
}

const char *name_of(const struct name *names, int value)
{
    while (names->name && names->value != value)
        names++;
    return names->name;
}

void names_encode(struct json_writer *writer, const char *key, const struct name *names)
{
    json_open_array(writer, key);
    for (; names->name; names++)
        json_put_string(writer, NULL, names->name);
    json_close_array(writer);
}

bool schema_decode(const struct schema *schema, const struct json *value, void *out,
                   struct decoding *decoding)
{
    return schema->decode(schema, value, out, decoding) &&
           (!schema->finish || schema->finish(out, value, decoding));
}

void schema_encode(const struct schema *schema, const void *in, const char *key, struct json_writer *writer)
{
    schema->encode(schema, in, key, writer);
}

bool schema_parse(struct arena *arena, const char *name, struct bytes text, const struct schema *schema,
                  void *out, struct error *err)
{
    const struct json *root = NULL;

    memset(out, 0, schema->size);
    return json_parse(arena, name, text, JSON_STRICT, &root, err) &&
           schema_decode(schema, root, out, &(struct decoding){.arena = arena, .err = err});
}

struct bytes schema_format(struct arena *arena, const struct schema *schema, const void *in)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    schema_encode(schema, in, NULL, writer);
    return json_end(writer);
}

static void note_unsupported(struct decoding *decoding, enum unsupported_kind kind, const struct json *value)
{
    size_t alike = 0;

    FOR_EACH (field, decoding->unsupported)
        alike += field->kind == kind;
    if (alike < MAX_UNSUPPORTED_OF_A_KIND)
        LIST_PUSH(decoding->arena, decoding->unsupported,
                  (struct unsupported_field){kind, arena_strdup(decoding->arena, json_path(value).text)});
}

static bool decode_member(const struct field *fields, const struct json *member, char *out,
                          struct decoding *decoding)
{
    const struct field *field = fields;

    while (field->key && strcasecmp(field->key, member->key) != 0)
        field++;

    const bool known = text_equal(field->key, member->key);
    const bool refused = field->class == CLASS_REFUSE;

    /* An empty value asks for nothing and is ignored. The exception is an empty object for an unimplemented
     * field: "intelRdt": {} turns that feature on. */
    if (!json_is_empty(member) || (known && !field->schema && member->type == JSON_OBJECT)) {
        if (!known)
            note_unsupported(decoding, field->key ? FIELD_MISCASED : FIELD_UNKNOWN, member);
        else if (!field->schema)
            note_unsupported(decoding, refused ? FIELD_REFUSED_AND_UNSUPPORTED : FIELD_UNSUPPORTED, member);
        else if (refused && !text_equal(member->text, "0"))
            note_unsupported(decoding, FIELD_REFUSED, member);
    }
    if (!known || !field->schema || member->type == JSON_NULL)
        return true;
    return schema_decode(field->schema, member, out + field->offset, decoding);
}

bool schema_decode_object(const struct schema *schema, const struct json *value, void *out,
                          struct decoding *decoding)
{
    if (!json_expect(value, JSON_OBJECT, decoding->err))
        return false;
    JSON_FOR_EACH (member, value)
        if (!decode_member(schema->fields, member, out, decoding))
            return false;
    for (const struct field *field = schema->fields; field->key; field++) {
        const struct json *member = field->presence == REQUIRED ? json_member(value, field->key) : NULL;

        if (field->presence == REQUIRED && (!member || member->type == JSON_NULL))
            return json_fail(value, decoding->err, "\"%s\" is missing", field->key);
    }
    return true;
}

static bool is_blank(const struct schema *schema, const char *in)
{
    if (schema->decode == schema_decode_object) {
        for (const struct field *field = schema->fields; field->key; field++)
            if (field->schema && !is_blank(field->schema, in + field->offset))
                return false;
        return true;
    }
    if (schema->decode == schema_decode_maybe)
        return !((const struct maybe *)(const void *)in)->set;
    if (schema->decode == schema_decode_list || schema->decode == schema_decode_map ||
        schema == &schema_pairs) {
        any_list list;

        memcpy(&list, in, sizeof list);
        return list.count == 0;
    }
    for (size_t i = 0; i < schema->size; i++)
        if (in[i] != 0)
            return false;
    return true;
}

void schema_encode_members(const struct schema *schema, const void *in, struct json_writer *writer)
{
    for (const struct field *field = schema->fields; field->key; field++) {
        const char *member = (const char *)in + field->offset;

        if (field->schema && (field->presence != OPTIONAL || !is_blank(field->schema, member)))
            schema_encode(field->schema, member, field->key, writer);
    }
}

void schema_encode_object(const struct schema *schema, const void *in, const char *key,
                          struct json_writer *writer)
{
    json_open_object(writer, key);
    schema_encode_members(schema, in, writer);
    json_close_object(writer);
}

static bool decode_items(const struct schema *schema, const struct json *value, void *out,
                         struct decoding *decoding)
{
    any_list list = {.items = arena_alloc(decoding->arena, value->count, schema->item->size)};

    JSON_FOR_EACH (item, value) {
        char *place = list.items + list.count++ * schema->item->size;

        if (value->type == JSON_OBJECT)
            memcpy(place, &item->key, sizeof item->key);
        if (!schema_decode(schema->item, item, place, decoding))
            return false;
    }
    memcpy(out, &list, sizeof list);
    return true;
}

static void encode_items(const struct schema *schema, const void *in, bool keyed, struct json_writer *writer)
{
    any_list list;

    memcpy(&list, in, sizeof list);
    for (size_t i = 0; i < list.count; i++) {
        const char *place = list.items + i * schema->item->size;
        const char *key = NULL;

        if (keyed)
            memcpy(&key, place, sizeof key);
        schema_encode(schema->item, place, key, writer);
    }
}

bool schema_decode_list(const struct schema *schema, const struct json *value, void *out,
                        struct decoding *decoding)
{
    return json_expect(value, JSON_ARRAY, decoding->err) && decode_items(schema, value, out, decoding);
}

void schema_encode_list(const struct schema *schema, const void *in, const char *key,
                        struct json_writer *writer)
{
    json_open_array(writer, key);
    encode_items(schema, in, false, writer);
    json_close_array(writer);
}

bool schema_decode_map(const struct schema *schema, const struct json *value, void *out,
                       struct decoding *decoding)
{
    return json_expect(value, JSON_OBJECT, decoding->err) && decode_items(schema, value, out, decoding);
}

void schema_encode_map(const struct schema *schema, const void *in, const char *key,
                       struct json_writer *writer)
{
    json_open_object(writer, key);
    encode_items(schema, in, true, writer);
    json_close_object(writer);
}

bool schema_decode_pointer(const struct schema *schema, const struct json *value, void *out,
                           struct decoding *decoding)
{
    void *target = arena_alloc(decoding->arena, 1, schema->item->size);

    memcpy(out, &target, sizeof target);
    return schema_decode(schema->item, value, target, decoding);
}

void schema_encode_pointer(const struct schema *schema, const void *in, const char *key,
                           struct json_writer *writer)
{
    const void *target = NULL;

    memcpy(&target, in, sizeof target);
    schema_encode(schema->item, target, key, writer);
}

bool schema_decode_enum(const struct schema *schema, const struct json *value, void *out,
                        struct decoding *decoding)
{
    if (!json_expect(value, JSON_STRING, decoding->err))
        return false;

    const struct name *found = name_find(schema->names, value->text);
    if (found) {
        memcpy(out, &found->value, sizeof found->value);
        return true;
    }
    struct nearest nearest = {.word = value->text};
    for (const struct name *name = schema->names; name->name; name++)
        nearest_offer(&nearest, name->name);
    return json_fail(value, decoding->err, "unknown value \"%.80s\" (did you mean \"%s\"?)", value->text,
                     nearest.name);
}

void schema_encode_enum(const struct schema *schema, const void *in, const char *key,
                        struct json_writer *writer)
{
    int value = 0;

    memcpy(&value, in, sizeof value);
    json_put_string(writer, key, name_of(schema->names, value));
}

static bool decode_integer(const struct json *value, int64_t least, int64_t most, int64_t *out,
                           struct error *err)
{
    if (!json_expect(value, JSON_NUMBER, err))
        return false;
    if (!number_parse_i64(value->text, out) || *out < least || *out > most)
        return json_fail(value, err, "expected a whole number from %" PRId64 " to %" PRId64 ", found %.40s",
                         least, most, value->text);
    return true;
}

bool schema_decode_maybe(const struct schema *schema, const struct json *value, void *out,
                         struct decoding *decoding)
{
    struct maybe *maybe = out;

    maybe->set = true;
    return decode_integer(value, schema->least, schema->most, &maybe->value, decoding->err);
}

void schema_encode_maybe(const struct schema *schema, const void *in, const char *key,
                         struct json_writer *writer)
{
    (void)schema;
    json_put_i64(writer, key, ((const struct maybe *)in)->value);
}

/* The plain types differ only in how they read a value and which json_put writes it. */
#define DEFINE_SCALAR(linkage, kind, type, read, put)                                                   \
    linkage bool schema_decode_##kind(const struct schema *schema, const struct json *value, void *out, \
                                      struct decoding *decoding)                                        \
    {                                                                                                   \
        (void)schema;                                                                                   \
        return read(value, out, decoding);                                                              \
    }                                                                                                   \
    linkage void schema_encode_##kind(const struct schema *schema, const void *in, const char *key,     \
                                      struct json_writer *writer)                                       \
    {                                                                                                   \
        (void)schema;                                                                                   \
        put(writer, key, *(type const *)in);                                                            \
    }

static bool read_flag(const struct json *value, bool *out, struct decoding *decoding)
{
    *out = value->truth;
    return json_expect(value, JSON_BOOL, decoding->err);
}

static bool read_string(const struct json *value, const char **out, struct decoding *decoding)
{
    *out = value->text;
    return json_expect(value, JSON_STRING, decoding->err);
}

static bool read_i64(const struct json *value, int64_t *out, struct decoding *decoding)
{
    return decode_integer(value, INT64_MIN, INT64_MAX, out, decoding->err);
}

static bool read_u32(const struct json *value, uint32_t *out, struct decoding *decoding)
{
    int64_t wide = 0;

    if (!decode_integer(value, 0, UINT32_MAX, &wide, decoding->err))
        return false;
    *out = (uint32_t)wide;
    return true;
}

static bool read_u64(const struct json *value, uint64_t *out, struct decoding *decoding)
{
    if (!json_expect(value, JSON_NUMBER, decoding->err))
        return false;
    return number_parse_u64(value->text, out) ||
           json_fail(value, decoding->err, "expected a whole number from 0 to %" PRIu64 ", found %.40s",
                     UINT64_MAX, value->text);
}

static bool read_pairs(const struct json *value, pair_list *out, struct decoding *decoding)
{
    if (!json_expect(value, JSON_OBJECT, decoding->err))
        return false;
    JSON_FOR_EACH (member, value) {
        if (!json_expect(member, JSON_STRING, decoding->err))
            return false;
        LIST_PUSH(decoding->arena, *out, (struct pair){member->key, member->text});
    }
    return true;
}

static void put_pairs(struct json_writer *writer, const char *key, pair_list pairs)
{
    json_open_object(writer, key);
    FOR_EACH (pair, pairs)
        json_put_string(writer, pair->key, pair->value);
    json_close_object(writer);
}

DEFINE_SCALAR(static, flag, bool, read_flag, json_put_bool)
DEFINE_SCALAR(extern, string, const char *, read_string, json_put_string)
DEFINE_SCALAR(static, i64, int64_t, read_i64, json_put_i64)
DEFINE_SCALAR(static, u32, uint32_t, read_u32, json_put_u64)
DEFINE_SCALAR(static, u64, uint64_t, read_u64, json_put_u64)
DEFINE_SCALAR(static, pairs, pair_list, read_pairs, put_pairs)

const struct schema schema_bool = {CODEC(flag, bool)};
const struct schema schema_string = {CODEC(string, const char *)};
const struct schema schema_i64 = {CODEC(i64, int64_t)};
const struct schema schema_u32 = {CODEC(u32, uint32_t)};
const struct schema schema_u64 = {CODEC(u64, uint64_t)};
const struct schema schema_pairs = {CODEC(pairs, pair_list)};
const struct schema schema_strings = {CODEC(list, string_list), .item = &schema_string};
const struct schema schema_maybe = {CODEC(maybe, struct maybe), .least = INT64_MIN, .most = INT64_MAX};
const struct schema schema_maybe_natural = {CODEC(maybe, struct maybe), .least = 0, .most = INT64_MAX};
