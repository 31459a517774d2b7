/* Parses, formats and compares IP addresses and ranges. */
#include "spec/address.h"

#include "base/number.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <string.h>

static int socket_family(const struct address *address)
{
    return address->family == ADDRESS_V4 ? AF_INET : AF_INET6;
}

bool address_parse_any_form(const char *text, struct address *address)
{
    *address = (struct address){.family = strchr(text, ':') ? ADDRESS_V6 : ADDRESS_V4};
    return inet_pton(socket_family(address), text, address->bytes) == 1;
}

bool address_parse(const char *text, struct address *address)
{
    return address_parse_any_form(text, address) && strcasecmp(address_format(address).text, text) == 0;
}

struct address_text address_format(const struct address *address)
{
    struct address_text out = {""};

    (void)inet_ntop(socket_family(address), address->bytes, out.text, sizeof out.text);
    return out;
}

unsigned address_bits(const struct address *address)
{
    return address->family == ADDRESS_V4 ? 32 : 128;
}

static bool bit_of(const struct address *address, unsigned bit)
{
    return address->bytes[bit / 8] >> (7 - bit % 8) & 1;
}

bool range_parse(const char *text, struct address_range *range)
{
    const char *slash = strchrnul(text, '/');
    struct address_text first;
    uint64_t prefix = 0;

    if ((size_t)(slash - text) >= sizeof first.text)
        return false;
    text_format(first.text, sizeof first.text, "%.*s", (int)(slash - text), text);
    if (!address_parse(first.text, &range->first))
        return false;
    range->prefix = address_bits(&range->first);
    if (!*slash)
        return true;
    if (!number_parse_u64(slash + 1, &prefix) || prefix > range->prefix || (slash[1] == '0' && slash[2]))
        return false;
    for (; range->prefix > prefix; range->prefix--)
        if (bit_of(&range->first, range->prefix - 1))
            return false;
    return true;
}

bool range_contains(const struct address_range *range, const struct address *address)
{
    if (range->first.family != address->family)
        return false;
    for (unsigned bit = 0; bit < range->prefix; bit++)
        if (bit_of(&range->first, bit) != bit_of(address, bit))
            return false;
    return true;
}
