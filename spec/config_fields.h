/* Shorthand for the tables of config.json. A table defines THIS as the type that it fills.
 * The name of each row is the field's class: what `enforce` does with it. */
#pragma once

#include "spec/shape.h"

#define ROW(json_key, member, of_shape, of_class, of_presence)            \
    {                                                                     \
        json_key, of_shape, offsetof(THIS, member), of_class, of_presence \
    }

#define PASS(key, member, shape) ROW(key, member, shape, CLASS_PASS, OPTIONAL)
#define ADJUST(key, member, shape) ROW(key, member, shape, CLASS_ADJUST, OPTIONAL)
#define REFUSE(key, member, shape) ROW(key, member, shape, CLASS_REFUSE, OPTIONAL)
#define PASS_REQUIRED(key, member, shape) ROW(key, member, shape, CLASS_PASS, REQUIRED)
#define ADJUST_REQUIRED(key, member, shape) ROW(key, member, shape, CLASS_ADJUST, REQUIRED)

/* A string that lists CPUs or memory nodes. */
extern const struct shape bit_set_shape;

/* Known fields that are not implemented: an error under every profile. */
#define UNSUPPORTED(json_key)                  \
    {                                          \
        .key = (json_key), .class = CLASS_PASS \
    }
#define REFUSE_UNSUPPORTED(json_key)             \
    {                                            \
        .key = (json_key), .class = CLASS_REFUSE \
    }
