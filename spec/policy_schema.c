/* Generates the policy file's JSON Schema from the table of keys. */
#include "spec/policy_schema.h"

#include "base/text.h"
#include "spec/capabilities.h"
#include "spec/policy.h"
#include "spec/profile_read.h"

#include <string.h>

#define DECIMAL "[0-9]+(\\.[0-9]+)?"

/* The syntax of a quantity that is written as a string. A JSON Schema cannot check the range of such a
 * value. */
static const char *const quantity_patterns[] = {
    [UNIT_COUNT] = "^(none|[0-9]+)$",
    [UNIT_BYTES] = "^(none|" DECIMAL "( ?([KMGTkmgt][Ii]?[Bb]?|[Bb]))?)$",
    [UNIT_DURATION] = "^(none|" DECIMAL "( ?(ms|[smhd]))?)$",
    [UNIT_CPUS] = "^(none|" DECIMAL "( ?m)?)$",
};

static void put_types(struct json_writer *writer, const char *one, const char *other)
{
    json_put_strings(writer, "type", (string_list){(const char *[]){one, other}, 2, 0});
}

static void put_pattern(struct json_writer *writer, const char *pattern)
{
    json_put_string(writer, "type", "string");
    json_put_string(writer, "pattern", pattern);
}

/* In a policy a bare number means seconds or whole CPUs, whereas the table of keys holds thousandths of
 * those. */
static void put_bound(struct arena *arena, struct json_writer *writer, const char *name, enum unit unit,
                      uint64_t bound)
{
    if (unit == UNIT_DURATION || unit == UNIT_CPUS)
        json_put_number(writer, name,
                        arena_format(arena, "%ju.%03ju", (uintmax_t)bound / 1000, (uintmax_t)bound % 1000));
    else
        json_put_u64(writer, name, bound);
}

/* Opens the schema of an object that has the properties which follow, and no others. */
static void open_properties(struct json_writer *writer, const char *name)
{
    json_open_object(writer, name);
    json_put_string(writer, "type", "object");
    json_put_bool(writer, "additionalProperties", false);
    json_open_object(writer, "properties");
}

static void close_properties(struct json_writer *writer, string_list required)
{
    json_close_object(writer);
    if (required.count > 0)
        json_put_strings(writer, "required", required);
    json_close_object(writer);
}

static void put_typed(struct json_writer *writer, const char *name, const char *type, const char *pattern)
{
    json_open_object(writer, name);
    json_put_string(writer, "type", type);
    if (pattern)
        json_put_string(writer, "pattern", pattern);
    json_close_object(writer);
}

static void put_secrets(struct arena *arena, struct json_writer *writer)
{
    string_list required = {0};

    json_put_string(writer, "type", "object");
    open_properties(writer, "additionalProperties");
    for (const struct field *field = secret_schema.fields; field->key; field++) {
        json_open_object(writer, field->key);
        if (field->schema->names)
            names_encode(writer, "enum", field->schema->names);
        else
            json_put_string(writer, "type", field->schema == &schema_strings ? "array" : "string");
        if (field->schema == &schema_strings)
            put_typed(writer, "items", "string", NULL);
        json_close_object(writer);
        if (field->presence == REQUIRED)
            LIST_PUSH(arena, required, field->key);
    }
    close_properties(writer, required);
}

static void put_list(struct arena *arena, struct json_writer *writer, enum key_kind kind)
{
    json_put_string(writer, "type", "array");
    json_open_object(writer, "items");
    if (kind == KEY_CAPABILITIES) {
        const string_list names = capability_names(arena, listable_capabilities);
        json_open_array(writer, "enum");
        FOR_EACH (name, names) {
            json_put_string(writer, NULL, *name);
            json_put_string(writer, NULL, *name + strlen("CAP_"));
        }
        json_close_array(writer);
    } else if (kind == KEY_PORTS) {
        put_types(writer, "integer", "string");
        json_put_u64(writer, "minimum", 1);
        json_put_u64(writer, "maximum", UINT16_MAX);
    } else if (kind == KEY_TEXTS) {
        json_put_string(writer, "type", "string");
    } else {
        /* Leading white space is allowed, because the policy reader trims it. */
        put_pattern(writer, kind == KEY_NAME_PATTERNS ? "^[^/=]+$" : "^[\\s\u00a0\u200b\ufeff]*(\\*\\*)?/");
    }
    json_close_object(writer);
}

static void put_key(struct arena *arena, struct json_writer *writer, const char *name,
                    const struct profile_key *key)
{
    json_open_object(writer, name);
    switch (key->kind) {
    case KEY_FLAG:
        json_put_string(writer, "type", "boolean");
        break;
    case KEY_CHOICE:
        names_encode(writer, "enum", key->choices);
        break;
    case KEY_LIMIT:
        json_put_string(writer, "description",
                        arena_format(arena, "%s, or \"none\"", quantity_example(key->unit)));
        put_types(writer, "string",
                  key->unit == UNIT_COUNT || key->unit == UNIT_BYTES ? "integer" : "number");
        json_put_string(writer, "pattern", quantity_patterns[key->unit]);
        put_bound(arena, writer, "minimum", key->unit, key->least);
        put_bound(arena, writer, "maximum", key->unit, key->most);
        break;
    case KEY_PATH:
        put_pattern(writer, "^(/|none$)");
        break;
    case KEY_TEXT:
        put_types(writer, "string", "number");
        break;
    case KEY_SECRETS:
        put_secrets(arena, writer);
        break;
    case KEY_CAPABILITIES:
    case KEY_NAME_PATTERNS:
    case KEY_PATH_PATTERNS:
    case KEY_TEXTS:
    case KEY_PORTS:
        put_list(arena, writer, key->kind);
        break;
    }
    json_close_object(writer);
}

static void put_group(struct arena *arena, struct json_writer *writer, const char *group)
{
    const char *prefix = arena_format(arena, "%s.", group);

    open_properties(writer, group);
    for (const struct profile_key *key = profile_keys; key->name; key++)
        if (text_starts_with(key->name, prefix))
            put_key(arena, writer, key->name + strlen(prefix), key);
    close_properties(writer, (string_list){0});
}

static void put_profiles(struct arena *arena, struct json_writer *writer)
{
    string_list groups = {0};

    json_open_object(writer, "profiles");
    json_put_string(writer, "type", "object");
    put_typed(writer, "propertyNames", "string", "^[A-Za-z0-9._-]{1,64}$");
    open_properties(writer, "additionalProperties");
    put_typed(writer, "extends", "string", NULL);
    for (const struct profile_key *key = profile_keys; key->name; key++) {
        const char *group = arena_strndup(arena, key->name, strcspn(key->name, "."));

        if (text_equal(group, key->name)) {
            put_key(arena, writer, key->name, key);
        } else if (!strings_contain(groups, group)) {
            LIST_PUSH(arena, groups, group);
            put_group(arena, writer, group);
        }
    }
    close_properties(writer, (string_list){0});
    json_close_object(writer);
}

static void put_audit(struct arena *arena, struct json_writer *writer)
{
    open_properties(writer, "audit");
    put_typed(writer, "path", "string", "^/");
    put_typed(writer, "head", "string", "^/");
    put_typed(writer, "sync", "boolean", NULL);
    put_typed(writer, "journal", "boolean", NULL);
    put_key(arena, writer, "maxBytes",
            &(struct profile_key){
                .kind = KEY_LIMIT, .unit = UNIT_BYTES, .least = MIN_LOG_BYTES, .most = NO_LIMIT});
    json_open_object(writer, "keep");
    json_put_string(writer, "description", "a number of files, a duration such as \"30d\", or \"none\"");
    put_types(writer, "string", "integer");
    json_put_string(writer, "pattern", quantity_patterns[UNIT_DURATION]);
    json_put_u64(writer, "minimum", 1);
    json_close_object(writer);
    close_properties(writer, (string_list){0});
}

/* Draft 7 is the latest that editors support in full. */
struct bytes policy_schema(struct arena *arena)
{
    struct json_writer *writer = json_begin(arena, JSON_INDENTED);

    json_open_object(writer, NULL);
    json_put_string(writer, "$schema", "http://json-schema.org/draft-07/schema#");
    json_put_string(writer, "title", "runcage policy");
    json_put_bool(writer, "allowComments", true);
    json_put_string(writer, "type", "object");
    json_put_bool(writer, "additionalProperties", false);
    json_open_object(writer, "properties");
    put_typed(writer, "$schema", "string", NULL);
    json_open_object(writer, "version");
    json_put_u64(writer, "const", POLICY_VERSION);
    json_close_object(writer);
    put_audit(arena, writer);
    put_profiles(arena, writer);
    close_properties(writer, (string_list){(const char *[]){"version"}, 1, 0});
    return json_end(writer);
}
