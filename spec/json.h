/* JSON: parsing into a tree, and writing through calls. No other module uses yajl directly. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/file.h"

#include <stdio.h>

#define JSON_MAX_BYTES ((size_t)16 << 20)

/* Writes a JSON literal in C source without escaping its quotes. */
#define JSON_TEXT(...) #__VA_ARGS__

enum json_type { JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

struct json {
    enum json_type type;
    bool truth;
    unsigned line;
    size_t count;     /* how many members an object has, or how many items an array has */
    const char *key;  /* a member's key; on the root, the document's name */
    const char *text; /* a string, or a number as it was written */
    struct json *parent, *first, *next;
};

/* JSON_LENIENT accepts comments, and rewrites 1.0 as 1 and 15e-1 as 1.5. JSON_WITH_REPEATS also accepts
 * repeated keys, and serves only to find further mistakes in a document that has already been refused. */
enum json_dialect { JSON_STRICT, JSON_LENIENT, JSON_WITH_REPEATS };

/* Refuses repeated keys, NUL in strings, broken UTF-8 and nesting deeper than 32 levels. Skips a byte order
 * mark. After a failure, `*root` holds whatever was parsed before the mistake. */
MUST_CHECK bool json_parse(struct arena *arena, const char *name, struct bytes text,
                           enum json_dialect dialect, const struct json **root, struct error *err);

/* Like json_parse, but with the strings in `texts` and the nodes in `tree`. The nodes can then be freed after
 * decoding, while the decoded values still point at the strings. */
MUST_CHECK bool json_parse_apart(struct arena *texts, struct arena *tree, const char *name, struct bytes text,
                                 enum json_dialect dialect, const struct json **root, struct error *err);

/* Returns the text without its byte order mark, if it has one. */
struct bytes json_without_mark(struct bytes text);

/* Iterates over an array's items or an object's members. A NULL container counts as empty. */
#define JSON_FOR_EACH(item, container) \
    for (const struct json *item = json_first(container); item; item = item->next)
const struct json *json_first(const struct json *container);

/* Returns NULL if there is no such member, or if `object` is NULL or not an object. */
const struct json *json_member(const struct json *object, const char *key);

/* Whether the value is null, false, "", [] or {}. */
bool json_is_empty(const struct json *value);

struct json_path {
    char text[256];
};

/* Where a value stands in its document: "mounts[2].options". */
struct json_path json_path(const struct json *value);

/* Fails with "NAME:LINE: PATH: message". */
void json_error(const struct json *value, struct error *err, const char *format, ...) PRINTF_LIKE(3, 4);
#define json_fail(value, err, ...) (json_error(value, err, __VA_ARGS__), error_result())

MUST_CHECK bool json_expect(const struct json *value, enum json_type type, struct error *err);

struct json_writer;

enum json_layout { JSON_ONE_LINE, JSON_INDENTED };

/* In these, `key` is NULL for the root and for an array's items. Broken UTF-8 is written as U+FFFD. */
struct json_writer *json_begin(struct arena *arena, enum json_layout layout);
void json_open_object(struct json_writer *writer, const char *key);
void json_close_object(struct json_writer *writer);
void json_open_array(struct json_writer *writer, const char *key);
void json_close_array(struct json_writer *writer);
void json_put_string(struct json_writer *writer, const char *key, const char *value); /* NULL is null */
void json_put_strings(struct json_writer *writer, const char *key, string_list values);
void json_put_bool(struct json_writer *writer, const char *key, bool value);
void json_put_i64(struct json_writer *writer, const char *key, int64_t value);
void json_put_u64(struct json_writer *writer, const char *key, uint64_t value);
void json_put_number(struct json_writer *writer, const char *key, const char *digits);

/* Ends the writer. The text is in the arena, and ends with a newline. */
struct bytes json_end(struct json_writer *writer);

/* The json_print functions stream to a FILE without allocating, and escape anything that a terminal would act
 * on. Check ferror for failure. */

/* Prints arbitrary bytes as a quoted JSON string. */
void json_print_string(FILE *out, struct bytes value);

/* Prints text that is already JSON, or a fragment of JSON, on one line. */
void json_print_text(FILE *out, struct bytes text);
