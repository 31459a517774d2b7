/* Nearly any change of a random byte is a syntax error, and reaches nothing behind the JSON reader. These
 * change one value, or one entry of an object or array, in text that need not be one document. */
#include "tests/fuzz/support/fuzz.h"

#include <stdlib.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

enum { MAX_GROWTH = 64, MAX_DEPTH = 40 };

struct span {
    size_t start, end;
};

typedef LIST(struct span) span_list;

struct outline {
    span_list scalars; /* a string has its quotes */
    span_list entries; /* each without the comma or bracket on either side */
};

static size_t scalar_length(const char *text)
{
    size_t length = 1;

    if (*text != '"')
        return strspn(text, "0123456789+-.Eaeflnrstu");
    while (text[length] && text[length] != '"')
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return text[length] ? length + 1 : 0;
}

static struct outline outline_of(struct arena *arena, struct bytes text)
{
    struct outline outline = {0};
    size_t starts[MAX_DEPTH];
    size_t depth = 0;

    for (size_t at = 0; at < text.length; at++) {
        const char c = text.data[at];
        const size_t length = depth > 0 ? scalar_length(text.data + at) : 0;

        if (length > 0) {
            LIST_PUSH(arena, outline.scalars, (struct span){at, at + length});
            at += length - 1;
        }
        if ((c == ',' || c == '}' || c == ']') && depth > 0)
            LIST_PUSH(arena, outline.entries, (struct span){starts[--depth], at});
        if ((c == ',' || c == '{' || c == '[') && depth < MAX_DEPTH)
            starts[depth++] = at + 1;
    }
    return outline;
}

static size_t below(unsigned *seed, size_t bound)
{
    return (size_t)rand_r(seed) % bound;
}

static const char *text_at(struct arena *arena, struct bytes text, struct span span)
{
    return arena_strndup(arena, text.data + span.start, span.end - span.start);
}

static const char *mutate_scalar(struct arena *arena, const char *scalar)
{
    const bool quoted = *scalar == '"';
    const size_t length = strlen(scalar) - (quoted ? 2 : 0);
    char *room = memcpy(arena_alloc(arena, length + MAX_GROWTH, 1), scalar + quoted, length);
    const size_t mutated = LLVMFuzzerMutate((uint8_t *)room, length, length + MAX_GROWTH);

    for (size_t i = 0; i < mutated; i++) {
        const uint8_t c = (uint8_t)room[i];

        if (!quoted && (c < '0' || c > '9'))
            room[i] = (char)('1' + c % 9);
        else if (c < ' ' || c > '~' || c == '"' || c == '\\')
            room[i] = "/.*,=: -"[c % 8];
    }
    return arena_format(arena, quoted ? "\"%.*s\"" : "%.*s", (int)mutated, room);
}

static const char *edge_value(unsigned *seed)
{
    static const char *const values[] = {
        "null",
        "true",
        "false",
        "\"\"",
        "[]",
        "{}",
        "0",
        "1",
        "-1",
        "0.5",
        "1e3",
        "1000",
        "65536",
        "1000000",
        "2147483648",
        "4294967295",
        "9223372036854775807",
        "-9223372036854775808",
        "18446744073709551615",
        "\"none\"",
        "\"/\"",
        "\"\\u001b[2J\\n\"",
        "\"\\ud800\"",
        "\"\\u009b\"",
    };

    return values[below(seed, COUNT_OF(values))];
}

/* Returns what takes the place of `*span`. */
static const char *choose_change(struct arena *arena, struct bytes text, const struct outline *outline,
                                 unsigned *seed, struct span *span)
{
    const struct span entry = outline->entries.items[below(seed, outline->entries.count)];

    *span = outline->scalars.items[below(seed, outline->scalars.count)];
    switch (below(seed, 8)) {
    case 0:
        *span = (struct span){entry.start, entry.start};
        return arena_format(arena, "%s,", text_at(arena, text, entry));
    case 1:
        *span = entry;
        if (text.data[entry.end] == ',')
            span->end++;
        else if (text.data[entry.start - 1] == ',')
            span->start--;
        return "";
    case 2:
    case 3:
        return edge_value(seed);
    case 4:
        return text_at(arena, text, outline->scalars.items[below(seed, outline->scalars.count)]);
    default:
        return mutate_scalar(arena, text_at(arena, text, *span));
    }
}

size_t mutate_json(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    OWNED_ARENA arena = {0};
    const struct bytes text = exact_copy(&arena, data, size);
    const struct outline outline = outline_of(&arena, text);
    struct span span;

    if (outline.scalars.count == 0 || outline.entries.count == 0 || below(&seed, 5) == 0)
        return LLVMFuzzerMutate(data, size, most);

    const char *change = choose_change(&arena, text, &outline, &seed, &span);
    const size_t changed = span.start + strlen(change) + size - span.end;
    if (changed > most)
        return LLVMFuzzerMutate(data, size, most);
    memcpy(mempcpy(data + span.start, change, strlen(change)), text.data + span.end, size - span.end);
    return changed;
}
