/* A shape ties a JSON value to a C type, so that one table both reads and writes a document. */
#pragma once

#include "spec/json.h"

/* A number that may be absent. */
struct maybe {
    bool set;
    int64_t value;
};

#define SOME(number) ((struct maybe){true, (number)})

struct pair {
    const char *key;
    const char *value;
};

typedef LIST(struct pair) pair_list;

const char *pairs_find(pair_list pairs, const char *key);

/* What `enforce` does with a field. A field whose table row says nothing is refused. */
enum field_class { CLASS_REFUSE, CLASS_PASS, CLASS_ADJUST };

struct field {
    const char *key;
    const struct shape *shape; /* NULL for a field that is known but not implemented */
    size_t offset;
    enum field_class class;
    enum presence { OPTIONAL, ALWAYS_WRITTEN, REQUIRED } presence;
};

/* Something in a document that has no place in its typed value, or that `enforce` refuses outright. */
struct oddity {
    enum oddity_kind {
        ODD_UNKNOWN,     /* no such field */
        ODD_MISCASED,    /* a known field in another letter case, which Go's reader would accept */
        ODD_UNSUPPORTED, /* known, classed as harmless, but not implemented */
        ODD_REFUSED,     /* of CLASS_REFUSE, and implemented */
        ODD_REFUSED_AND_UNSUPPORTED,
    } kind;
    const char *path;
};

typedef LIST(struct oddity) oddity_list;

struct decoding {
    struct arena *arena;
    struct error *err;
    oddity_list oddities;
};

struct name {
    const char *name;
    int value;
};

#define NAMED(constant)     \
    {                       \
#constant, constant \
    }

/* Tables of names end with an empty row. */
const struct name *name_find(const struct name *names, const char *name);
const char *name_of(const struct name *names, int value);

struct shape {
    bool (*decode)(const struct shape *shape, const struct json *value, void *out, struct decoding *decoding);
    void (*encode)(const struct shape *shape, const void *in, const char *key, struct json_writer *writer);
    size_t size;
    const struct field *fields; /* of an object; ends with an empty row */
    const struct shape *item;   /* of a list or a pointer */
    const struct name *names;   /* of an enum */
    int64_t least, most;        /* of a maybe */
    /* Runs after decoding, for what a type alone cannot say. It may fill in derived members. */
    bool (*finish)(void *out, const struct json *value, struct decoding *decoding);
};

MUST_CHECK bool shape_decode(const struct shape *shape, const struct json *value, void *out,
                             struct decoding *decoding);

/* Members that are zero or empty are left out, if they are optional. */
void shape_encode(const struct shape *shape, const void *in, const char *key, struct json_writer *writer);
void shape_encode_members(const struct shape *shape, const void *in, struct json_writer *writer);

extern const struct shape shape_bool, shape_string, shape_strings, shape_pairs;
extern const struct shape shape_u32, shape_u64, shape_i64;
extern const struct shape shape_maybe, shape_maybe_natural;

#define DECLARE_CODEC(kind)                                                                  \
    bool shape_decode_##kind(const struct shape *shape, const struct json *value, void *out, \
                             struct decoding *decoding);                                     \
    void shape_encode_##kind(const struct shape *shape, const void *in, const char *key,     \
                             struct json_writer *writer)

DECLARE_CODEC(string);
DECLARE_CODEC(object);
DECLARE_CODEC(list);
DECLARE_CODEC(map);
DECLARE_CODEC(pointer);
DECLARE_CODEC(enum);
DECLARE_CODEC(maybe);

#define CODEC(kind, type) .decode = shape_decode_##kind, .encode = shape_encode_##kind, .size = sizeof(type)
#define FIELDS(...) .fields = ((const struct field[]){__VA_ARGS__, {0}})
/* A row for a document of runcage's own, where classes mean nothing. */
#define MEMBER(type, key, member, shape, presence)               \
    {                                                            \
        key, shape, offsetof(type, member), CLASS_PASS, presence \
    }
#define OBJECT_OF(type, ...) CODEC(object, type), FIELDS(__VA_ARGS__)
#define LIST_OF(shape_of_item) (&(const struct shape){CODEC(list, string_list), .item = (shape_of_item)})
/* An object with any keys, as a list of structs that each begin with the key. */
#define MAP_OF(shape_of_item) (&(const struct shape){CODEC(map, string_list), .item = (shape_of_item)})
#define POINTER_TO(shape_of_item) (&(const struct shape){CODEC(pointer, void *), .item = (shape_of_item)})
#define ENUM_OF(table) (&(const struct shape){CODEC(enum, int), .names = (table)})
#define MAYBE_BETWEEN(low, high) \
    (&(const struct shape){CODEC(maybe, struct maybe), .least = (low), .most = (high)})
