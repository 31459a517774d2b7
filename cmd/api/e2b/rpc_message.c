#include "cmd/api/e2b/rpc_message.h"

#include "base/number.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <nettle/base64.h>
#include <string.h>

static bool is_snake_case_of(const char *key, const char *camel)
{
    for (; *camel; camel++, key++)
        if ((isupper((unsigned char)*camel) && *key++ != '_') || *key != tolower((unsigned char)*camel))
            return false;
    return *key == '\0';
}

static const struct field *find_field(const struct field *field, const char *key)
{
    for (; field->key; field++)
        if (text_equal(key, field->key) || is_snake_case_of(key, field->key))
            return field;
    return NULL;
}

bool rpc_decode_message(const struct schema *schema, const struct json *value, void *out,
                        struct decoding *decoding)
{
    uint64_t given = 0;

    if (!json_expect(value, JSON_OBJECT, decoding->err))
        return false;
    JSON_FOR_EACH (member, value) {
        const struct field *field = find_field(schema->fields, member->key);

        if (member->type == JSON_NULL || (!field && json_is_empty(member)))
            continue;
        if (!field)
            return json_fail(member, decoding->err, "runcage does not support this field");

        const uint64_t bit = UINT64_C(1) << (field - schema->fields);
        if (given & bit)
            return json_fail(member, decoding->err, "the field is given under both of its names");
        given |= bit;
        if (!schema_decode(field->schema, member, (char *)out + field->offset, decoding))
            return false;
    }
    for (const struct field *field = schema->fields; field->key; field++, given >>= 1)
        if (field->presence == REQUIRED && !(given & 1))
            return json_fail(value, decoding->err, "\"%s\" is missing", field->key);
    return true;
}

static bool read_u32(const struct json *value, uint32_t *out)
{
    struct quantity_text plain;
    uint64_t wide = 0;

    if (!value->text)
        return false;

    const bool is_plain = !number_spell_plainly(value->text, &plain);
    if (!number_parse_u64(is_plain ? value->text : plain.text, &wide) || wide > UINT32_MAX)
        return false;
    *out = (uint32_t)wide;
    return true;
}

static bool decode_u32(const struct schema *schema, const struct json *value, void *out,
                       struct decoding *decoding)
{
    (void)schema;
    return read_u32(value, out) ||
           json_fail(value, decoding->err, "expected a whole number from 0 to %u", UINT32_MAX);
}

bool rpc_decode_enum(const struct schema *schema, const struct json *value, void *out,
                     struct decoding *decoding)
{
    uint32_t number = 0;

    if (value->type != JSON_NUMBER)
        return schema_decode_enum(schema, value, out, decoding);
    if (!read_u32(value, &number) || !name_of(schema->names, (int)number))
        return json_fail(value, decoding->err, "unknown value %.40s", value->text);
    *(int *)out = (int)number;
    return true;
}

bool rpc_decode_base64(struct arena *arena, const char *text, struct bytes *bytes)
{
    const size_t length = strlen(text);
    struct base64_decode_ctx decoder;

    /* Nettle 4 reads the length as the room that there is, before it stores what it used. */
    bytes->length = BASE64_DECODE_LENGTH(length);
    bytes->data = arena_alloc(arena, bytes->length + 1, 1);
    if (strpbrk(text, "-_"))
        base64url_decode_init(&decoder);
    else
        base64_decode_init(&decoder);

    /* Padding is optional, so base64_decode_final would refuse too much. Nettle skips white space. */
    return base64_decode_update(&decoder, &bytes->length, (uint8_t *)bytes->data, length, text) &&
           !strpbrk(text, " \t\n\v\f\r") && strcspn(text, "=") % 4 != 1;
}

static bool decode_bytes(const struct schema *schema, const struct json *value, void *out,
                         struct decoding *decoding)
{
    (void)schema;
    return json_expect(value, JSON_STRING, decoding->err) &&
           (rpc_decode_base64(decoding->arena, value->text, out) ||
            json_fail(value, decoding->err, "is not base64"));
}

const struct schema rpc_u32 = {.decode = decode_u32, .size = sizeof(uint32_t)};
const struct schema rpc_bytes = {.decode = decode_bytes, .size = sizeof(struct bytes)};
const struct schema rpc_empty = {.decode = rpc_decode_message, .fields = (const struct field[]){{0}}};

enum rpc_parsed rpc_parse(struct arena *arena, struct bytes text, const struct schema *schema, void *out,
                          struct error *err)
{
    OWNED_ARENA tree = {0};
    const struct json *root = NULL;

    if (!json_parse_apart(arena, &tree, "request", text, JSON_STRICT, &root, err))
        return err->code == EILSEQ ? MESSAGE_REFUSED : MESSAGE_NOT_JSON;
    if (!schema_decode(schema, root, out, &(struct decoding){.arena = arena, .err = err}))
        return MESSAGE_REFUSED;
    return MESSAGE_ACCEPTED;
}
