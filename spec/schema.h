/* A schema describes how a JSON value maps to a C type, so that one table both reads and writes a
 * document. */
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

/* What `enforce` does with a field. CLASS_REFUSE is zero, so that a row which omits its class fails
 * closed. */
enum field_class { CLASS_REFUSE, CLASS_PASS, CLASS_ADJUST };

struct field {
    const char *key;
    const struct schema *schema; /* NULL for a field that is known but not implemented */
    size_t offset;
    enum field_class class;
    enum presence { OPTIONAL, ALWAYS_WRITTEN, REQUIRED } presence;
};

/* A field in a document that runcage does not know or implement, or that `enforce` refuses outright. */
struct unsupported_field {
    enum unsupported_kind {
        FIELD_UNKNOWN,     /* no such field */
        FIELD_MISCASED,    /* a known field in another letter case, which Go's reader would accept */
        FIELD_UNSUPPORTED, /* known, classed as harmless, but not implemented */
        FIELD_REFUSED,     /* of CLASS_REFUSE, and implemented */
        FIELD_REFUSED_AND_UNSUPPORTED,
    } kind;
    const char *path;
};

typedef LIST(struct unsupported_field) unsupported_list;

struct decoding {
    struct arena *arena;
    struct error *err;
    unsupported_list unsupported;
};

struct name {
    const char *name;
    int value;
};

/* clang-format off */
#define NAMED(constant) {#constant, constant}
/* clang-format on */

/* Tables of names end with an empty row. */
const struct name *name_find(const struct name *names, const char *name);
const char *name_of(const struct name *names, int value);

/* Writes all the table's names as a JSON array. */
void names_encode(struct json_writer *writer, const char *key, const struct name *names);

struct schema {
    bool (*decode)(const struct schema *schema, const struct json *value, void *out,
                   struct decoding *decoding);
    void (*encode)(const struct schema *schema, const void *in, const char *key, struct json_writer *writer);
    size_t size;
    const struct field *fields; /* the members of an object; ends with an empty row */
    const struct schema *item;  /* the schema of a list's items, or of a pointer's target */
    const struct name *names;   /* the names of an enum's values */
    int64_t least, most;        /* the range that a struct maybe accepts */
    /* Runs after decoding, to check what the type alone cannot express. It may also fill in derived
     * members. */
    bool (*finish)(void *out, const struct json *value, struct decoding *decoding);
};

MUST_CHECK bool schema_decode(const struct schema *schema, const struct json *value, void *out,
                              struct decoding *decoding);

/* Members that are zero or empty are left out, if they are optional. */
void schema_encode(const struct schema *schema, const void *in, const char *key, struct json_writer *writer);
void schema_encode_members(const struct schema *schema, const void *in, struct json_writer *writer);

/* Reads and writes a whole document of runcage's own, which is strict JSON on one line. `out` is zeroed
 * first, and errors call the document `name`. */
MUST_CHECK bool schema_parse(struct arena *arena, const char *name, struct bytes text,
                             const struct schema *schema, void *out, struct error *err);
struct bytes schema_format(struct arena *arena, const struct schema *schema, const void *in);

extern const struct schema schema_bool, schema_string, schema_strings, schema_pairs;
extern const struct schema schema_u32, schema_u64, schema_i64;
extern const struct schema schema_maybe, schema_maybe_natural;

#define DECLARE_CODEC(kind)                                                                     \
    bool schema_decode_##kind(const struct schema *schema, const struct json *value, void *out, \
                              struct decoding *decoding);                                       \
    void schema_encode_##kind(const struct schema *schema, const void *in, const char *key,     \
                              struct json_writer *writer)

DECLARE_CODEC(string);
DECLARE_CODEC(object);
DECLARE_CODEC(list);
DECLARE_CODEC(map);
DECLARE_CODEC(pointer);
DECLARE_CODEC(enum);
DECLARE_CODEC(maybe);

#define CODEC(kind, type) .decode = schema_decode_##kind, .encode = schema_encode_##kind, .size = sizeof(type)
#define FIELDS(...) .fields = ((const struct field[]){__VA_ARGS__, {0}})
/* A table row for one of runcage's own documents, which `enforce` never sees, so the class does not
 * matter. */
/* clang-format off */
#define MEMBER(type, key, member, schema, presence) {key, schema, offsetof(type, member), CLASS_PASS, presence}
/* clang-format on */
#define OBJECT_OF(type, ...) CODEC(object, type), FIELDS(__VA_ARGS__)
#define LIST_OF(schema_of_item) (&(const struct schema){CODEC(list, string_list), .item = (schema_of_item)})
/* An object with arbitrary keys, decoded as a list of structs whose first member is the key. */
#define MAP_OF(schema_of_item) (&(const struct schema){CODEC(map, string_list), .item = (schema_of_item)})
#define POINTER_TO(schema_of_item) (&(const struct schema){CODEC(pointer, void *), .item = (schema_of_item)})
#define ENUM_OF(table) (&(const struct schema){CODEC(enum, int), .names = (table)})
#define MAYBE_BETWEEN(low, high) \
    (&(const struct schema){CODEC(maybe, struct maybe), .least = (low), .most = (high)})
