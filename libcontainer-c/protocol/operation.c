#include "libcontainer-c/protocol/operation.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LINE_BYTES = 256 << 10, NANOSECONDS_IN_SECOND = 1000000000 };

/* JSON carries only UTF-8, so each other byte of a path is written as %XX, and so is '%' itself. */
static void encode_path(const struct schema *schema, const void *in, const char *key,
                        struct json_writer *writer)
{
    OWNED_ARENA arena = {0};
    const char *path = *(const char *const *)in;
    const char *end = path + strlen(path);
    char *escaped = arena_alloc(&arena, strlen(path) + 1, sizeof "%XX");

    (void)schema;
    for (char *next = escaped; path < end; next += strlen(next)) {
        const size_t length = *path == '%' ? 0 : text_utf8_length(path, (size_t)(end - path));

        if (length > 0)
            memcpy(next, path, length);
        else
            text_format(next, sizeof "%XX", "%%%02X", (unsigned char)*path);
        path += length > 0 ? length : 1;
    }
    json_put_string(writer, key, escaped);
}

static bool decode_path(const struct schema *schema, const struct json *value, void *out,
                        struct decoding *decoding)
{
    (void)schema;
    if (!json_expect(value, JSON_STRING, decoding->err))
        return false;

    char *path = arena_alloc(decoding->arena, strlen(value->text) + 1, 1);
    *(const char **)out = path;
    for (const char *next = value->text; *next; next++) {
        if (*next != '%') {
            *path++ = *next;
            continue;
        }
        if (!isxdigit((unsigned char)next[1]) || !isxdigit((unsigned char)next[2]) ||
            text_starts_with(next, "%00"))
            return json_fail(value, decoding->err, "this is not a path");
        *path++ = (char)strtoul((const char[]){next[1], next[2], '\0'}, NULL, 16);
        next += 2;
    }
    return true;
}

static const struct schema path_schema = {
    .decode = decode_path, .encode = encode_path, .size = sizeof(const char *)};

static bool check_entry(void *out, const struct json *value, struct decoding *decoding)
{
    const struct file_entry *entry = out;

    return (*entry->path == '/' && entry->modified_nanoseconds < NANOSECONDS_IN_SECOND) ||
           json_fail(value, decoding->err, "this is not a file's entry");
}

#define ENTRY(key, member, schema, presence) MEMBER(struct file_entry, key, member, schema, presence)
const struct schema file_entry_schema = {
    OBJECT_OF(struct file_entry, ENTRY("path", path, &path_schema, REQUIRED),
              ENTRY("mode", mode, &schema_u32, REQUIRED), ENTRY("size", size, &schema_u64, OPTIONAL),
              ENTRY("seconds", modified_seconds, &schema_i64, OPTIONAL),
              ENTRY("nanoseconds", modified_nanoseconds, &schema_u32, OPTIONAL),
              ENTRY("owner", owner, &schema_string, REQUIRED),
              ENTRY("group", group, &schema_string, REQUIRED),
              ENTRY("metadata", metadata, &schema_pairs, OPTIONAL),
              ENTRY("link", link, &path_schema, OPTIONAL), ENTRY("target", target, &path_schema, OPTIONAL),
              ENTRY("targetMode", target_mode, &schema_u32, OPTIONAL)),
    .finish = check_entry,
};

static const struct name changes[] = {
    {"started", CHANGE_STARTED},
    {"create", CHANGE_CREATE},
    {"write", CHANGE_WRITE},
    {"remove", CHANGE_REMOVE},
    {"rename", CHANGE_RENAME},
    {"chmod", CHANGE_CHMOD},
    {0},
};

#define EVENT(key, member, schema, presence) MEMBER(struct file_event, key, member, schema, presence)
const struct schema file_event_schema = {
    OBJECT_OF(struct file_event, EVENT("change", change, ENUM_OF(changes), REQUIRED),
              EVENT("name", name, &path_schema, REQUIRED),
              EVENT("entry", entry, POINTER_TO(&file_entry_schema), OPTIONAL)),
};

void operation_lines_free(struct operation_lines *lines)
{
    arena_free(&lines->arena);
}

bool operation_lines_add(struct operation_lines *lines, struct bytes output, struct error *err)
{
    byte_list *pending = &lines->pending;

    pending->count -= lines->taken;
    if (lines->taken > 0)
        memmove(pending->items, pending->items + lines->taken, pending->count);
    lines->taken = 0;
    if (pending->count > MAX_LINE_BYTES)
        return fail(err, "the sandbox's answer has a line that is too long");
    bytes_append(&lines->arena, pending, output.data, output.length);
    return true;
}

bool operation_lines_take(struct operation_lines *lines, struct bytes *line)
{
    if (lines->taken == lines->pending.count)
        return false;

    char *start = lines->pending.items + lines->taken;
    char *end = memchr(start, '\n', lines->pending.count - lines->taken);
    if (!end)
        return false;
    *end = '\0';
    *line = (struct bytes){start, (size_t)(end - start)};
    lines->taken += line->length + 1;
    return true;
}
