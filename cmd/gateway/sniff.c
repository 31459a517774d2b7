#include "cmd/gateway/sniff.h"

#include "base/text.h"
#include "cmd/gateway/tls_hello.h"

#include <string.h>

/* Some servers take nearly any version in the first record, and skip a warning that precedes the hello. */
static enum protocol sniff_record(const struct sniffer *sniffer)
{
    const uint8_t *first = sniffer->first;

    if (first[1] == TLS_MAJOR_VERSION)
        return PROTOCOL_TLS;
    if (sniffer->seen < sizeof sniffer->first)
        return PROTOCOL_UNDECIDED;
    return (first[0] == RECORD_HANDSHAKE && first[5] == HANDSHAKE_CLIENT_HELLO) ||
                   (first[0] == RECORD_ALERT && first[3] == 0 && first[4] == 2)
               ? PROTOCOL_TLS
               : PROTOCOL_OTHER;
}

/* A hello in SSL 2's layout can start a TLS session, and has no room for a name. */
static enum protocol sniff_old_hello(const struct sniffer *sniffer)
{
    if (sniffer->seen < 4)
        return PROTOCOL_UNDECIDED;
    return sniffer->first[2] == HANDSHAKE_CLIENT_HELLO && sniffer->first[3] == TLS_MAJOR_VERSION
               ? PROTOCOL_TLS
               : PROTOCOL_OTHER;
}

static void extend_line(struct sniffer *sniffer, char c)
{
    const size_t kept = sizeof sniffer->end - 2;

    if (sniffer->line_length < sizeof sniffer->start - 1)
        sniffer->start[sniffer->line_length] = c;
    sniffer->line_length++;
    memmove(sniffer->end, sniffer->end + 1, kept);
    sniffer->end[kept] = c;
}

/* Any method will do. Only HTTP/0.9 has no version, and it has only GET. */
static enum protocol sniff_line(struct sniffer *sniffer, uint8_t byte)
{
    const bool is_space = byte == ' ' || (byte >= '\t' && byte <= '\r');

    if (is_space && sniffer->line_length == 0)
        return PROTOCOL_UNDECIDED;
    if (byte == '\n')
        return text_starts_with(sniffer->start, "GET /") || strcasecmp(sniffer->start, "GET http") == 0
                   ? PROTOCOL_HTTP
                   : PROTOCOL_OTHER;
    if (!is_space && !sniffer->past_first_word && (byte < ' ' || byte > '~'))
        return PROTOCOL_OTHER;
    sniffer->past_first_word |= is_space;
    if (!is_space || sniffer->end[sizeof sniffer->end - 2] != ' ')
        extend_line(sniffer, (char)(is_space ? ' ' : byte));
    return strcasecmp(sniffer->end, " HTTP/") == 0 ? PROTOCOL_HTTP : PROTOCOL_UNDECIDED;
}

static enum protocol sniff_byte(struct sniffer *sniffer, uint8_t byte)
{
    if (sniffer->seen < sizeof sniffer->first)
        sniffer->first[sniffer->seen++] = byte;
    if (sniffer->first[0] >= RECORD_CHANGE_CIPHER && sniffer->first[0] <= RECORD_DATA)
        return sniff_record(sniffer);
    return sniffer->first[0] & 0x80 ? sniff_old_hello(sniffer) : sniff_line(sniffer, byte);
}

enum protocol sniff(struct sniffer *sniffer, const uint8_t *bytes, size_t length)
{
    enum protocol protocol = PROTOCOL_UNDECIDED;

    for (size_t i = 0; i < length && protocol == PROTOCOL_UNDECIDED; i++)
        protocol = sniff_byte(sniffer, bytes[i]);
    return protocol;
}
