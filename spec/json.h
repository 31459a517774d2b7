/* JSON, read into a tree and written from calls. This module alone knows yajl. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/file.h"

#include <stdio.h>

#define JSON_MAX_BYTES ((size_t)16 << 20)

/* JSON in C source, without the backslashes. */
#define JSON_TEXT(...) #__VA_ARGS__

enum json_type { JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

struct json {
    enum json_type type;
    bool truth;
    unsigned line;
    size_t count;     /* of members or items */
    const char *key;  /* a member's key; on the root, the document's name */
    const char *text; /* a string, or a number as it was written */
    struct json *parent, *first, *next;
};

/* The second takes comments, and gives 1.0 as 1 and 15e-1 as 1.5. The third takes repeated keys as well, and
 * is only for finding further mistakes in a document that has been refused. */
enum json_dialect { JSON_STRICT, JSON_LENIENT, JSON_WITH_REPEATS };

/* Refuses repeated keys, NUL in strings, broken UTF-8 and absurd depth; skips a byte order mark.
 * After a failure, `*root` has what came before the mistake, if anything did. */
MUST_CHECK bool json_parse(struct arena *arena, const char *name, struct bytes text,
                           enum json_dialect dialect, const struct json **root, struct error *err);

/* For a tree that can go once it is decoded, while the strings in it stay. */
MUST_CHECK bool json_parse_apart(struct arena *texts, struct arena *tree, const char *name, struct bytes text,
                                 enum json_dialect dialect, const struct json **root, struct error *err);

/* What follows a byte order mark, if there is one. */
struct bytes json_without_mark(struct bytes text);

/* Iterates over an array's items or an object's members. A NULL container counts as empty. */
#define JSON_FOR_EACH(item, container) \
    for (const struct json *item = json_first(container); item; item = item->next)
const struct json *json_first(const struct json *container);

/* Returns NULL if there is no such member, or if `object` is NULL or not an object. */
const struct json *json_member(const struct json *object, const char *key);

/* Null, false, "", [] or {}. */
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

/* These two need no memory, and write nothing that a terminal would act on. A failure shows in ferror. */

/* Any bytes as a string, with its quotes. */
void json_print_string(FILE *out, struct bytes value);

/* Text that is JSON already, or a part of it, on one line. */
void json_print_text(FILE *out, struct bytes text);
