/* Builds a tree from yajl's callbacks, and reports each mistake with its line and path. */
#include "spec/json.h"

#include "base/number.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum { MAX_DEPTH = 32, MAX_VALUES = 1000000 };

struct reader {
    struct arena *texts, *tree;
    struct error *err;
    yajl_handle parser;
    enum json_dialect dialect;
    struct bytes text;
    size_t counted; /* the offset up to which lines are counted */
    unsigned line;
    size_t values;
    size_t depth;
    struct json *root;
    struct json *open;                /* the container being read */
    struct json *last[MAX_DEPTH + 1]; /* the latest value at each depth */
    const char *key;                  /* the key that awaits its value */
    unsigned key_line;
};

static void append_path(const struct json *value, struct json_path *path)
{
    if (!value->parent)
        return;
    append_path(value->parent, path);

    const size_t used = strlen(path->text);
    if (value->parent->type == JSON_OBJECT) {
        text_format(path->text + used, sizeof path->text - used, "%s%.80s", used > 0 ? "." : "", value->key);
        return;
    }
    size_t index = 0;
    for (const struct json *item = value->parent->first; item && item != value; item = item->next)
        index++;
    text_format(path->text + used, sizeof path->text - used, "[%zu]", index);
}

struct json_path json_path(const struct json *value)
{
    struct json_path path = {0};

    append_path(value, &path);
    return path;
}

void json_error(const struct json *value, struct error *err, const char *format, ...)
{
    const struct json *root = value;
    char problem[512];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    while (root->parent)
        root = root->parent;
    fail(err, "%s:%u: %s: %s", root->key, value->line, value->parent ? json_path(value).text : "top level",
         problem);
}

bool json_expect(const struct json *value, enum json_type type, struct error *err)
{
    static const char *const names[] = {"null",     "true or false", "a number",
                                        "a string", "an array",      "an object"};
    const char *found = value->type == JSON_BOOL ? "a boolean" : names[value->type];

    return value->type == type || json_fail(value, err, "expected %s, found %s", names[type], found);
}

const struct json *json_first(const struct json *container)
{
    return container ? container->first : NULL;
}

const struct json *json_member(const struct json *object, const char *key)
{
    if (!object || object->type != JSON_OBJECT)
        return NULL;
    JSON_FOR_EACH (member, object)
        if (text_equal(member->key, key))
            return member;
    return NULL;
}

bool json_is_empty(const struct json *value)
{
    return !value->truth && !value->first && text_is_empty(value->text);
}

static unsigned line_at(struct reader *reader, size_t offset)
{
    for (; reader->counted < offset && reader->counted < reader->text.length; reader->counted++)
        reader->line += reader->text.data[reader->counted] == '\n';
    return reader->line;
}

/* Describes the position of the value that the parser expects next: its parent, key and line. */
static struct json next_value(struct reader *reader)
{
    const bool member = reader->open && reader->open->type == JSON_OBJECT;

    return (struct json){
        .parent = reader->open,
        .key = reader->key,
        .line = member ? reader->key_line : line_at(reader, yajl_get_bytes_consumed(reader->parser)),
    };
}

static bool fail_here(struct reader *reader, const char *problem)
{
    struct json due = next_value(reader);
    const bool between_members = reader->open && reader->open->type == JSON_OBJECT && !reader->key;
    struct json *place = between_members ? reader->open : &due;

    place->line = line_at(reader, yajl_get_bytes_consumed(reader->parser));
    return json_fail(place, reader->err, "%s", problem);
}

static struct json *add_value(struct reader *reader, enum json_type type)
{
    if (++reader->values > MAX_VALUES) {
        fail_here(reader, "the document has more than a million values");
        return NULL;
    }
    struct json *value = arena_alloc(reader->tree, 1, sizeof *value);
    *value = next_value(reader);
    value->type = type;
    reader->key = NULL;
    if (!reader->open)
        reader->root = value;
    else if (reader->open->count++ == 0)
        reader->open->first = value;
    else
        reader->last[reader->depth]->next = value;
    reader->last[reader->depth] = value;
    return value;
}

static const char *copy_text(struct reader *reader, const char *text, size_t length)
{
    if (memchr(text, '\0', length))
        fail_here(reader, "a string may not hold a NUL character");
    else if (!text_is_utf8(text, length))
        fail_here(reader, "a string is not valid UTF-8");
    else
        return arena_strndup(reader->texts, text, length);
    /* This tells a caller that the syntax was right, and only the text is refused. */
    reader->err->code = EILSEQ;
    return NULL;
}

static int add_text(struct reader *reader, enum json_type type, const char *text, size_t length)
{
    const char *copy = copy_text(reader, text, length);
    struct json *value = copy ? add_value(reader, type) : NULL;

    if (value)
        value->text = copy;
    return value != NULL;
}

static int on_null(void *reader)
{
    return add_value(reader, JSON_NULL) != NULL;
}

static int on_bool(void *reader, int truth)
{
    struct json *value = add_value(reader, JSON_BOOL);

    if (value)
        value->truth = truth;
    return value != NULL;
}

static int on_number(void *context, const char *text, size_t length)
{
    struct reader *reader = context;
    struct quantity_text plain;

    if (reader->dialect != JSON_STRICT &&
        number_spell_plainly(arena_strndup(reader->tree, text, length), &plain))
        return add_text(reader, JSON_NUMBER, plain.text, strlen(plain.text));
    return add_text(reader, JSON_NUMBER, text, length);
}

static int on_string(void *reader, const unsigned char *text, size_t length)
{
    return add_text(reader, JSON_STRING, (const char *)text, length);
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct reader *reader = context;

    reader->key = copy_text(reader, (const char *)text, length);
    reader->key_line = line_at(reader, yajl_get_bytes_consumed(reader->parser));
    return reader->key != NULL;
}

static int open_container(struct reader *reader, enum json_type type)
{
    if (reader->depth == MAX_DEPTH)
        return fail_here(reader, "nested too deeply (more than 32 levels)");

    struct json *value = add_value(reader, type);
    if (value) {
        reader->open = value;
        reader->depth++;
    }
    return value != NULL;
}

static int on_object(void *reader)
{
    return open_container(reader, JSON_OBJECT);
}

static int on_array(void *reader)
{
    return open_container(reader, JSON_ARRAY);
}

static int compare_members(const void *a, const void *b)
{
    const struct json *left = *(const struct json *const *)a;
    const struct json *right = *(const struct json *const *)b;
    const int order = strcmp(left->key, right->key);

    return order != 0 ? order : (left->line > right->line) - (left->line < right->line);
}

/* Sorts the keys first, because comparing all pairs would take quadratic time on a hostile object with very
 * many keys. */
static bool check_keys_differ(struct reader *reader, const struct json *object)
{
    const struct json **members = arena_alloc(reader->tree, object->count, sizeof(struct json *));
    size_t count = 0;

    JSON_FOR_EACH (member, object)
        members[count++] = member;
    qsort(members, count, sizeof(struct json *), compare_members);
    for (size_t i = 1; i < count; i++)
        if (text_equal(members[i - 1]->key, members[i]->key))
            return json_fail(members[i], reader->err, "repeated key (first on line %u)",
                             members[i - 1]->line);
    return true;
}

static int on_close(void *context)
{
    struct reader *reader = context;
    const struct json *closed = reader->open;

    reader->open = closed->parent;
    reader->depth--;
    return closed->type == JSON_ARRAY || reader->dialect == JSON_WITH_REPEATS ||
           check_keys_differ(reader, closed);
}

static size_t before_spaces(struct bytes text, size_t end)
{
    while (end > 0 && isspace((unsigned char)text.data[end - 1]))
        end--;
    return end;
}

/* Returns a clearer message than yajl's for the common mistakes, or NULL. `end` is the offset at which yajl
 * stopped. */
static const char *name_mistake(const struct reader *reader, const char *complaint, size_t end)
{
    const struct bytes text = reader->text;

    if (strstr(complaint, "EOF"))
        return before_spaces(text, text.length) == 0 ? "the text is empty" : "the text ends too soon";
    if (strstr(complaint, "probable comment"))
        return "comments are not allowed here";
    if (end == 0 || end > text.length)
        return NULL;

    const char *last = text.data + end - 1;
    const size_t previous = before_spaces(text, end - 1);
    const size_t length = text_utf8_length(last, text.length - end + 1);
    if ((*last == '}' || *last == ']') && previous > 0 && text.data[previous - 1] == ',')
        return "a comma follows the last entry";
    if (strstr(complaint, "invalid char in") && length > 0 && !text_is_control(last, length))
        return arena_format(reader->tree, "unexpected \"%.*s\" outside a string", (int)length, last);
    return NULL;
}

static bool fail_syntax(struct reader *reader, size_t offset)
{
    unsigned char *message = yajl_get_error(reader->parser, 0, NULL, 0);
    const char *detail = message ? strstr((const char *)message, ": ") : NULL;
    const char *complaint = detail ? detail + 2 : "syntax error";
    const char *mistake = name_mistake(reader, complaint, offset);
    char problem[200];

    complaint = mistake ? mistake : complaint;
    text_format(problem, sizeof problem, "not valid JSON: %.*s", (int)strcspn(complaint, "\n"), complaint);
    if (message)
        yajl_free_error(reader->parser, message);
    line_at(reader, offset);
    return fail_here(reader, problem);
}

static bool run_parser(struct reader *reader)
{
    yajl_status status =
        yajl_parse(reader->parser, (const unsigned char *)reader->text.data, reader->text.length);
    size_t offset = yajl_get_bytes_consumed(reader->parser);

    if (status == yajl_status_ok) {
        status = yajl_complete_parse(reader->parser);
        offset = reader->text.length;
    }
    if (status == yajl_status_error && !reader->open && !reader->key)
        reader->key = reader->root->key;
    return status == yajl_status_error ? fail_syntax(reader, offset) : status == yajl_status_ok;
}

struct bytes json_without_mark(struct bytes text)
{
    const size_t mark = text.length >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

    return mark > 0 ? (struct bytes){text.data + mark, text.length - mark} : text;
}

bool json_parse(struct arena *arena, const char *name, struct bytes text, enum json_dialect dialect,
                const struct json **root, struct error *err)
{
    return json_parse_apart(arena, arena, name, text, dialect, root, err);
}

bool json_parse_apart(struct arena *texts, struct arena *tree, const char *name, struct bytes text,
                      enum json_dialect dialect, const struct json **root, struct error *err)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_bool,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_array,
        .yajl_end_array = on_close,
    };

    if (text.length >= 2 && (memcmp(text.data, "\xff\xfe", 2) == 0 || memcmp(text.data, "\xfe\xff", 2) == 0))
        return fail(err, "%s:1: top level: the file is UTF-16; save it as UTF-8", name);
    text = json_without_mark(text);

    struct reader reader = {
        .texts = texts, .tree = tree, .err = err, .dialect = dialect, .text = text, .line = 1, .key = name};
    reader.parser = yajl_alloc(&callbacks, NULL, &reader);
    if (!reader.parser)
        return fail(err, "%s: out of memory", name);
    yajl_config(reader.parser, yajl_allow_comments, dialect != JSON_STRICT);
    yajl_config(reader.parser, yajl_dont_validate_strings, 1);

    const bool parsed = run_parser(&reader);
    yajl_free(reader.parser);
    *root = reader.root;
    return parsed;
}
