#include "cmd/api/mcp/arguments.h"

#include "base/number.h"
#include "base/text.h"
#include "cmd/api/mcp/message.h"
#include "cmd/api/task_json.h"

bool argument_number(const struct json *arguments, const char *key, uint64_t *value, struct error *err)
{
    const struct json *number = json_member(arguments, key);

    return !number ||
           (number->type == JSON_NUMBER && number_parse_u64(number->text, value) && *value <= INT32_MAX) ||
           fail(err, "\"%s\" must be a whole number from 0 to %d", key, INT32_MAX);
}

bool argument_is_true(const struct json *arguments, const char *key)
{
    const struct json *flag = json_member(arguments, key);

    return flag && flag->type == JSON_BOOL && flag->truth;
}

static bool check_type(const struct json *arguments, const struct json *property, struct error *err)
{
    const struct json *value = json_member(arguments, property->key);
    const char *type = text_of(property, "type");

    if (text_equal(type, "integer"))
        return argument_number(arguments, property->key, &(uint64_t){0}, err);
    return !value || value->type == (text_equal(type, "boolean") ? JSON_BOOL : JSON_STRING) ||
           fail(err, "\"%s\" must be a %s", property->key, type);
}

bool arguments_check(const struct json *arguments, const struct json *schema, struct error *err)
{
    OWNED_ARENA arena = {0};
    string_list keys = {0};

    JSON_FOR_EACH (property, json_member(schema, "properties")) {
        if (!check_type(arguments, property, err))
            return false;
        LIST_PUSH(&arena, keys, property->key);
    }
    if (arguments && !check_members(arguments, (const char *const *)strings_vector(&arena, keys), err))
        return false;
    JSON_FOR_EACH (key, json_member(schema, "required"))
        if (!json_member(arguments, key->text))
            return fail(err, "\"%s\" is missing", key->text);
    return true;
}
