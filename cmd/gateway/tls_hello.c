/* Parses a TLS ClientHello, with every length checked against the bytes that are there. */
#include "cmd/gateway/tls_hello.h"

#include <string.h>

enum { MAX_HELLO_BYTES = 16384, HANDSHAKE_HEADER_BYTES = 4, VERSION_BYTES = 2, RANDOM_BYTES = 32 };
enum { EXTENSION_SERVER_NAME = 0, NAME_TYPE_HOST = 0 };

/* Bytes that are still to be read. Asking for more than there are leaves the reader empty, with `overrun`
 * set. */
struct reader {
    const uint8_t *next;
    size_t left;
    bool overrun;
};

static struct reader take(struct reader *reader, size_t length)
{
    const struct reader part = {.next = reader->next, .left = length};

    if (reader->overrun || length > reader->left) {
        *reader = (struct reader){.next = reader->next, .overrun = true};
        return *reader;
    }
    reader->next += length;
    reader->left -= length;
    return part;
}

static size_t take_number(struct reader *reader, size_t width)
{
    const struct reader digits = take(reader, width);
    size_t number = 0;

    for (size_t i = 0; i < digits.left; i++)
        number = number << 8 | digits.next[i];
    return number;
}

/* Reads a length that is `width` bytes wide, and then takes that many bytes. */
static struct reader take_vector(struct reader *reader, size_t width)
{
    return take(reader, take_number(reader, width));
}

static bool is_used_up(const struct reader *reader)
{
    return reader->left == 0 && !reader->overrun;
}

static bool read_server_name(struct reader extension, struct host_name *name)
{
    struct reader list = take_vector(&extension, 2);
    const size_t type = take_number(&list, 1);
    const struct reader text = take_vector(&list, 2);

    if (type != NAME_TYPE_HOST || !is_used_up(&list) || !is_used_up(&extension))
        return false;
    if (!host_name_parse((const char *)text.next, text.left, name))
        *name = (struct host_name){""};
    return true;
}

static bool read_extensions(struct reader extensions, struct host_name *name)
{
    bool named = false;

    while (extensions.left > 0) {
        const size_t type = take_number(&extensions, 2);
        const struct reader extension = take_vector(&extensions, 2);

        if (type != EXTENSION_SERVER_NAME)
            continue;
        if (named || !read_server_name(extension, name))
            return false;
        named = true;
    }
    return is_used_up(&extensions);
}

static bool read_body(struct reader body, struct host_name *name)
{
    take(&body, VERSION_BYTES + RANDOM_BYTES);
    take_vector(&body, 1); /* the session */
    take_vector(&body, 2); /* ciphers */
    take_vector(&body, 1); /* compression methods */
    return is_used_up(&body) || (read_extensions(take_vector(&body, 2), name) && is_used_up(&body));
}

/* Nothing may follow the hello within its last record, since those bytes would pass unchecked. */
static enum hello_state read_message(struct reader message, struct host_name *name)
{
    if (take_number(&message, 1) != HANDSHAKE_CLIENT_HELLO)
        return HELLO_MALFORMED;

    const struct reader body = take_vector(&message, HANDSHAKE_HEADER_BYTES - 1);
    if (message.overrun)
        return HELLO_INCOMPLETE;
    return is_used_up(&message) && read_body(body, name) ? HELLO_COMPLETE : HELLO_MALFORMED;
}

enum hello_state hello_parse(const uint8_t *bytes, size_t length, struct hello *hello)
{
    struct reader records = {.next = bytes, .left = length};
    uint8_t message[MAX_HELLO_BYTES];
    enum hello_state state = HELLO_INCOMPLETE;

    *hello = (struct hello){0};
    for (size_t filled = 0; state == HELLO_INCOMPLETE && records.left > 0;) {
        if (take_number(&records, 1) != RECORD_HANDSHAKE)
            return HELLO_MALFORMED;
        take(&records, VERSION_BYTES);

        const struct reader fragment = take_vector(&records, 2);
        if (records.overrun)
            return HELLO_INCOMPLETE;
        if (fragment.left == 0 || fragment.left > sizeof message - filled)
            return HELLO_MALFORMED;
        memcpy(message + filled, fragment.next, fragment.left);
        filled += fragment.left;
        state = read_message((struct reader){.next = message, .left = filled}, &hello->name);
    }
    hello->length = length - records.left;
    return state;
}

size_t record_length(const uint8_t *bytes, size_t length)
{
    return length < RECORD_HEADER_BYTES ? 0 : RECORD_HEADER_BYTES + ((size_t)bytes[3] << 8 | bytes[4]);
}

bool server_asks_for_retry(const uint8_t start[SERVER_HELLO_START_BYTES])
{
    /* SHA-256 of "HelloRetryRequest", which TLS 1.3 puts in place of the random number. */
    static const uint8_t retry[RANDOM_BYTES] = {
        0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11, 0xbe, 0x1d, 0x8c, 0x02, 0x1e, 0x65, 0xb8, 0x91,
        0xc2, 0xa2, 0x11, 0x16, 0x7a, 0xbb, 0x8c, 0x5e, 0x07, 0x9e, 0x09, 0xe2, 0xc8, 0xa8, 0x33, 0x9c};

    /* If the first record is too short to tell, a retry is assumed, because that keeps the inspection on. */
    return start[0] == RECORD_HANDSHAKE &&
           (record_length(start, SERVER_HELLO_START_BYTES) < SERVER_HELLO_START_BYTES ||
            memcmp(start + SERVER_HELLO_START_BYTES - RANDOM_BYTES, retry, RANDOM_BYTES) == 0);
}
