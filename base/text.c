/* String comparison, UTF-8 validation, and edit distance for "did you mean" hints. */
#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

bool text_is_empty(const char *text)
{
    return !text || !*text;
}

bool text_equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    return text && strlen(text) >= strlen(suffix) && text_equal(text + strlen(text) - strlen(suffix), suffix);
}

void text_format(char *buffer, size_t size, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
}

size_t text_utf8_length(const char *text, size_t available)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    const size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (i >= available || (bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    const bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

bool text_is_utf8(const char *text, size_t length)
{
    for (size_t at = 0, step = 0; at < length; at += step) {
        step = (unsigned char)text[at] < 0x80 ? 1 : text_utf8_length(text + at, length - at);
        if (step == 0)
            return false;
    }
    return true;
}

bool text_is_control(const char *character, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)character;

    return bytes[0] < 0x20 || bytes[0] == 0x7f || (length == 2 && bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

/* How many bytes at the start of `text` are printable. */
static size_t printable_span(const char *text, size_t length)
{
    size_t at = 0;

    while (at < length) {
        const size_t step = text_utf8_length(text + at, length - at);

        if (step == 0 || text_is_control(text + at, step))
            break;
        at += step;
    }
    return at;
}

void text_make_printable(char *text)
{
    const size_t length = strlen(text);

    for (size_t at = 0; (at += printable_span(text + at, length - at)) < length;)
        text[at++] = '?';
}

bool text_is_printable(const char *text)
{
    return !text[printable_span(text, strlen(text))];
}

/* The Levenshtein distance between the first 64 characters of each word, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    enum { MAX_LENGTH = 64 };
    const size_t b_length = strnlen(b, MAX_LENGTH);
    size_t row[MAX_LENGTH + 1];

    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; i < MAX_LENGTH && a[i]; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= b_length; j++) {
            const size_t replaced =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));

            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

void nearest_offer(struct nearest *nearest, const char *name)
{
    const size_t distance = edit_distance(nearest->word, name);

    if (!nearest->name || distance < nearest->distance) {
        nearest->name = name;
        nearest->distance = distance;
    }
}
