/* Recognises an HTTP request line in a stream of bytes, one byte at a time. */
#include "cmd/gateway/request_line.h"

#include <ctype.h>
#include <string.h>

/* A request line ends with a version. One of HTTP/0.9 has no version, and can name another host only with a
 * URL, so it is recognised by its start. */
static const char version[] = "http/", start[] = "get http";

/* Servers allow white space after the version, and Python counts the Latin-1 bytes 0x85 and 0xa0 as white
 * space. */
static bool may_follow_version(uint8_t byte)
{
    return isdigit(byte) || byte == '.' || byte <= ' ' || byte == 0x85 || byte == 0xa0;
}

static bool ends_request_line(struct request_line_search *search, uint8_t byte)
{
    const int letter = tolower(byte);
    const bool has_version = search->version_length == strlen(version);
    const bool has_start = search->start_length == strlen(start);

    if (byte == '\r' || byte == '\n') {
        *search = (struct request_line_search){0};
        return has_version || has_start;
    }
    if (!has_version && letter == version[search->version_length])
        search->version_length++;
    else if (!has_version || !may_follow_version(byte))
        search->version_length = letter == version[0];

    if (has_start || search->starts_otherwise)
        return false;
    if (letter == start[search->start_length])
        search->start_length++;
    else if (byte != ' ')
        search->starts_otherwise = true;
    return false;
}

bool request_line_find(struct request_line_search *search, const char *bytes, size_t length)
{
    bool found = false;

    for (size_t i = 0; i < length; i++)
        found |= ends_request_line(search, (uint8_t)bytes[i]);
    return found;
}
