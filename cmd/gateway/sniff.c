/* Recognises TLS and HTTP by their first bytes, as laxly as the laxest servers do. */
#include "cmd/gateway/sniff.h"

#include "cmd/gateway/tls_hello.h"

#include <string.h>

/* Some servers accept nearly any version in the first record, and skip a warning alert that precedes the
 * hello. Both count as TLS, or such a hello would pass unchecked. */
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

/* A hello in SSL 2's format can start a TLS session, but has no room for a server name. It counts as TLS, so
 * that the hello's parser refuses it. */
static enum protocol sniff_old_hello(const struct sniffer *sniffer)
{
    if (sniffer->seen < 4)
        return PROTOCOL_UNDECIDED;
    return sniffer->first[2] == HANDSHAKE_CLIENT_HELLO && sniffer->first[3] == TLS_MAJOR_VERSION
               ? PROTOCOL_TLS
               : PROTOCOL_OTHER;
}

static bool ends_with(const struct sniffer *sniffer, const char *text)
{
    return strcasecmp(sniffer->end + sizeof sniffer->end - 1 - strlen(text), text) == 0;
}

static void note_character(struct sniffer *sniffer, char c)
{
    const size_t last = sizeof sniffer->end - 2;
    const size_t noted = strlen(sniffer->target);

    if (c == ' ' && sniffer->end[last] == ' ')
        return;
    if (sniffer->place == PAST_METHOD && noted < sizeof sniffer->target - 1)
        sniffer->target[noted] = c;
    if (sniffer->place != PAST_METHOD) {
        sniffer->is_get = ends_with(sniffer, "GET");
        sniffer->has_small_letter |= c >= 'a' && c <= 'z';
        sniffer->place = c == ' ' ? PAST_METHOD : IN_METHOD;
    }
    memmove(sniffer->end, sniffer->end + 1, last);
    sniffer->end[last] = c;
    sniffer->has_url |= ends_with(sniffer, "://");
}

/* A request line of HTTP/0.9 has no version, and some servers read headers after such a line all the same.
 * After GET, some take the host from a URL of any scheme. Other methods with such URLs are RTSP, and may
 * pass. */
static bool is_request_without_version(const struct sniffer *sniffer)
{
    return !sniffer->has_small_letter &&
           (sniffer->target[0] == '/' || strcasecmp(sniffer->target, "http:/") == 0 ||
            strcasecmp(sniffer->target, "https:") == 0 || (sniffer->is_get && sniffer->has_url));
}

static enum protocol sniff_line(struct sniffer *sniffer, uint8_t byte)
{
    const bool is_space = byte == ' ' || (byte >= '\t' && byte <= '\r');

    if (is_space && sniffer->place == BEFORE_METHOD)
        return PROTOCOL_UNDECIDED;
    if (byte == '\n')
        return is_request_without_version(sniffer) ? PROTOCOL_HTTP : PROTOCOL_OTHER;
    if (!is_space && sniffer->place != PAST_METHOD && (byte < ' ' || byte > '~'))
        return PROTOCOL_OTHER;
    note_character(sniffer, (char)(is_space ? ' ' : byte));
    return ends_with(sniffer, " HTTP/") ? PROTOCOL_HTTP : PROTOCOL_UNDECIDED;
}

enum protocol sniff(struct sniffer *sniffer, const uint8_t *bytes, size_t length)
{
    enum protocol protocol = PROTOCOL_UNDECIDED;

    for (size_t i = 0; i < length && protocol == PROTOCOL_UNDECIDED; i++) {
        if (sniffer->seen < sizeof sniffer->first)
            sniffer->first[sniffer->seen++] = bytes[i];
        if (sniffer->first[0] >= RECORD_CHANGE_CIPHER && sniffer->first[0] <= RECORD_DATA)
            protocol = sniff_record(sniffer);
        else
            protocol = sniffer->first[0] & 0x80 ? sniff_old_hello(sniffer) : sniff_line(sniffer, bytes[i]);
    }
    return protocol;
}
