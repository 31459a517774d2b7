#include "cmd/api/mcp/id_finder.h"

#include "base/parts.h"
#include "base/text.h"
#include "cmd/api/mcp/message.h"

#include <ctype.h>
#include <string.h>

#define ID_KEY "\"id\":"

static void end_member(struct id_finder *finder)
{
    if (finder->length < sizeof finder->member) {
        finder->member[finder->length] = '\0';
        if (text_starts_with(finder->member, ID_KEY))
            text_format(finder->id, sizeof finder->id, "%s", finder->member + strlen(ID_KEY));
    }
    finder->length = 0;
}

static void add_byte(struct id_finder *finder, char byte)
{
    const bool is_quoted = finder->in_string;

    finder->in_string ^= byte == '"' && !finder->after_backslash;
    finder->after_backslash = is_quoted && byte == '\\' && !finder->after_backslash;
    if (!is_quoted && finder->depth == 1 && (byte == ',' || byte == '}'))
        end_member(finder);
    else if (finder->depth > 0 && finder->length < sizeof finder->member &&
             (is_quoted || !isspace((unsigned char)byte)))
        finder->member[finder->length++] = byte;
    if (!is_quoted && (byte == '{' || byte == '['))
        finder->depth++;
    if (!is_quoted && (byte == '}' || byte == ']') && finder->depth > 0)
        finder->depth--;
}

void id_finder_add(struct id_finder *finder, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        add_byte(finder, bytes[i]);
}

/* The ID itself may hold \u0000 or half a surrogate pair. So it goes back as it was written, and the parser
 * checks a copy in which each such escape stands for a letter. */
const char *id_finder_result(const struct id_finder *finder)
{
    OWNED_ARENA arena = {0};
    char *copy = arena_strdup(&arena, finder->id);
    const struct json *id = NULL;
    struct error err;

    for (char *at = copy; (at = strstr(at, "\\u")); at += 2)
        if (strspn(at + 2, "0123456789abcdefABCDEF") >= 4)
            at[2] = at[3] = '1';
    return json_parse(&arena, "the ID", part_of_text(copy), JSON_STRICT, &id, &err) && id_text(&arena, id)
               ? finder->id
               : "null";
}
