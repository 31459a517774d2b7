#include "libcontainer-c/protocol/mcp.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

const char *resource_uri(struct arena *arena, const char *group, const char *name)
{
    char *escaped = arena_alloc(arena, strlen(name) + 1, strlen("%00"));
    char *end = escaped;

    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        text_format(end, sizeof "%00", isalnum(*at) || strchr("-._~/", *at) ? "%c" : "%%%02X", *at);
        end += strlen(end);
    }
    return arena_format(arena, "runcage://%s/%s", group, escaped);
}

const char *image_type_of(struct bytes content)
{
    if (text_starts_with(content.data, "\x89PNG\r\n\x1a\n"))
        return "image/png";
    return text_starts_with(content.data, "\xff\xd8\xff") ? "image/jpeg" : NULL;
}
