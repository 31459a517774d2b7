/* The packed form of a list of byte strings. */
#include "base/parts.h"

#include <string.h>

/* A packed part is its length, its bytes, and one or more NULs that align the next part. */
static size_t room_for(size_t length)
{
    return sizeof length + (length / sizeof length + 1) * sizeof length;
}

struct bytes part_of_text(const char *text)
{
    return (struct bytes){(char *)text, strlen(text)};
}

struct bytes parts_pack(struct arena *arena, part_list parts)
{
    struct bytes packed = {0};

    FOR_EACH (part, parts)
        packed.length += room_for(part->length);

    char *at = packed.data = arena_alloc(arena, packed.length + 1, 1);
    FOR_EACH (part, parts) {
        memcpy(at, &part->length, sizeof part->length);
        if (part->length > 0)
            memcpy(at + sizeof part->length, part->data, part->length);
        at += room_for(part->length);
    }
    return packed;
}

bool parts_unpack(struct arena *arena, struct bytes packed, part_list *parts, struct error *err)
{
    size_t length = 0;

    *parts = (part_list){0};
    for (size_t at = 0; at < packed.length; at += room_for(length)) {
        const size_t left = packed.length - at;

        if (left >= sizeof length)
            memcpy(&length, packed.data + at, sizeof length);
        if (length > left || room_for(length) > left || packed.data[at + sizeof length + length])
            return fail(err, "a packed value is cut short");
        LIST_PUSH(arena, *parts, (struct bytes){packed.data + at + sizeof length, length});
    }
    return true;
}

struct bytes strings_pack(struct arena *arena, string_list strings)
{
    part_list parts = {0};

    FOR_EACH (text, strings)
        LIST_PUSH(arena, parts, part_of_text(*text));
    return parts_pack(arena, parts);
}

bool strings_unpack(struct arena *arena, struct bytes packed, string_list *strings, struct error *err)
{
    part_list parts;

    *strings = (string_list){0};
    if (!parts_unpack(arena, packed, &parts, err))
        return false;
    FOR_EACH (part, parts)
        LIST_PUSH(arena, *strings, part->data);
    return true;
}
