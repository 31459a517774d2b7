/* Streams JSON to a FILE, for output too large to build in memory. */
#include "spec/json.h"

#include "base/text.h"

#include <string.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

static void put(FILE *out, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        (void)putc_unlocked(bytes[i], out);
}

/* Prints one character and returns its length. JSON allows DEL and the C1 controls unescaped, but terminals
 * act on them, so they are escaped too. In UTF-8 the last byte of every control character equals its code
 * point. */
static size_t print_character(FILE *out, const char *text, size_t available)
{
    static const char digits[] = "0123456789abcdef";
    const size_t length = text_utf8_length(text, available);

    if (length == 0) {
        put(out, REPLACEMENT_CHARACTER, strlen(REPLACEMENT_CHARACTER));
        return 1;
    }

    const unsigned char point = (unsigned char)text[length - 1];
    if (text_is_control(text, length))
        put(out, (char[]){'\\', 'u', '0', '0', digits[point >> 4], digits[point & 0xf]}, 6);
    else
        put(out, text, length);
    return length;
}

void json_print_string(FILE *out, struct bytes value)
{
    static const char short_escapes[256] = {
        ['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};

    put(out, "\"", 1);
    for (size_t at = 0; at < value.length;) {
        const char letter = short_escapes[(unsigned char)value.data[at]];

        if (letter)
            put(out, (char[]){'\\', letter}, 2);
        at += letter ? 1 : print_character(out, value.data + at, value.length - at);
    }
    put(out, "\"", 1);
}

/* In valid JSON an unescaped C0 control can only be white space between tokens, so it is safe to drop. */
void json_print_text(FILE *out, struct bytes text)
{
    text = json_without_mark(text);
    for (size_t at = 0; at < text.length;)
        at += (unsigned char)text.data[at] < ' ' ? 1 : print_character(out, text.data + at, text.length - at);
}
