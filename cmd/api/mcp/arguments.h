/* The arguments of a call of a tool. `arguments` may be NULL in all of these. */
#pragma once

#include "spec/json.h"

/* Checks the arguments against a JSON Schema of an object whose members are strings, integers and booleans.
 */
MUST_CHECK bool arguments_check(const struct json *arguments, const struct json *schema, struct error *err);

/* Leaves `*value` alone if the argument is absent. */
MUST_CHECK bool argument_number(const struct json *arguments, const char *key, uint64_t *value,
                                struct error *err);
bool argument_is_true(const struct json *arguments, const char *key);
