/* Shorthand for the rows of config.json's tables. Each table first defines THIS as the struct that it fills.
 * A row's macro gives the field's class, which says what `enforce` does with the field: pass it, adjust it or
 * refuse it. */
#pragma once

#include "spec/schema.h"

/* clang-format off */
#define ROW(key, member, schema, class, presence) {key, schema, offsetof(THIS, member), class, presence}

#define PASS(key, member, schema) ROW(key, member, schema, CLASS_PASS, OPTIONAL)
#define ADJUST(key, member, schema) ROW(key, member, schema, CLASS_ADJUST, OPTIONAL)
#define REFUSE(key, member, schema) ROW(key, member, schema, CLASS_REFUSE, OPTIONAL)
#define PASS_REQUIRED(key, member, schema) ROW(key, member, schema, CLASS_PASS, REQUIRED)
#define ADJUST_REQUIRED(key, member, schema) ROW(key, member, schema, CLASS_ADJUST, REQUIRED)

/* A string that lists CPUs or memory nodes. */
extern const struct schema bit_set_schema;

/* Known fields that are not implemented: an error under every profile. */
#define UNSUPPORTED(json_key) {.key = (json_key), .class = CLASS_PASS}
#define REFUSE_UNSUPPORTED(json_key) {.key = (json_key), .class = CLASS_REFUSE}
/* clang-format on */
