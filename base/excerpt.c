#include "base/excerpt.h"

#include "base/text.h"

#include <nettle/base64.h>
#include <string.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

enum { ESCAPE = 0x1b, MAX_SEQUENCE_BYTES = 256 };

/* How long the escape sequence at `text` is. Colours and titles go whole; of any other, the escape alone. */
static size_t sequence_length(const char *text, size_t available)
{
    const bool control = available > 1 && text[1] == '[';
    const bool command = available > 1 && text[1] == ']';

    for (size_t at = 2; at < available && at < MAX_SEQUENCE_BYTES && text[at] != '\n'; at++) {
        if ((control && text[at] >= '@' && text[at] <= '~') ||
            (command && (text[at] == '\a' || (text[at] == '\\' && text[at - 1] == ESCAPE))))
            return at + 1;
    }
    return 1;
}

/* A carriage return on its own would let later text hide earlier, so it becomes a line's end. */
static const char *clean(struct arena *arena, const char *text, size_t available)
{
    char *cleaned = arena_alloc(arena, available + 1, strlen(REPLACEMENT_CHARACTER));
    char *end = cleaned;

    for (size_t length = 0; available > 0; text += length, available -= length) {
        length = *text == ESCAPE ? sequence_length(text, available) : text_utf8_length(text, available);
        if (length == 0) {
            end = stpcpy(end, REPLACEMENT_CHARACTER);
            length = 1;
        } else if (*text == '\r' && (available == 1 || text[1] != '\n')) {
            *end++ = '\n';
        } else if (*text == '\n' || *text == '\t' || (*text != ESCAPE && !text_is_control(text, length))) {
            end = mempcpy(end, text, length);
        }
    }
    return cleaned;
}

size_t start_of_character(struct bytes bytes, size_t at)
{
    for (int back = 0; back < 3 && at > 0 && (bytes.data[at] & 0xc0) == 0x80; back++)
        at--;
    return at;
}

/* An error is usually at the end, and what it was about at the start. */
struct excerpt excerpt_of(struct arena *arena, struct bytes bytes, size_t most)
{
    if (bytes.length <= most)
        return (struct excerpt){clean(arena, bytes.data, bytes.length), 0};

    const size_t head = start_of_character(bytes, most / 2);
    const size_t tail = start_of_character(bytes, bytes.length - most / 2);
    return (struct excerpt){arena_format(arena, "%s\n[... %zu bytes left out ...]\n%s",
                                         clean(arena, bytes.data, head), tail - head,
                                         clean(arena, bytes.data + tail, bytes.length - tail)),
                            tail - head};
}

bool is_text(struct bytes content)
{
    return !memchr(content.data, '\0', content.length) && text_is_utf8(content.data, content.length);
}

const char *base64_of(struct arena *arena, struct bytes content)
{
    char *text = arena_alloc(arena, BASE64_ENCODE_RAW_LENGTH(content.length) + 1, 1);

    base64_encode_raw(text, content.length, (const uint8_t *)content.data);
    return text;
}
