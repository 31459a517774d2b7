/* Maps host names to synthetic addresses and back. */
#include "cmd/gateway/names.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <string.h>

static const uint32_t first_synthetic = 198U << 24 | 18U << 16 | 1;
enum { MAX_NAMES = (1 << 17) - 2 };

bool names_assign(struct names *names, const struct host_name *name, struct address *address)
{
    uint32_t index = 0;

    while (index < names->known.count && !text_equal(names->known.items[index].text, name->text))
        index++;
    if (index == names->known.count) {
        const bool under_wildcard = !rules_spell_out(names->rules, name);

        if (index == MAX_NAMES || (under_wildcard && names->under_wildcards == MAX_WILDCARD_NAMES))
            return false;
        names->under_wildcards += under_wildcard;
        LIST_PUSH(names->arena, names->known, *name);
    }

    const uint32_t number = htonl(first_synthetic + index);
    *address = (struct address){.family = ADDRESS_V4};
    memcpy(address->bytes, &number, sizeof number);
    return true;
}

struct destination names_destination(const struct names *names, const struct endpoint *endpoint)
{
    struct destination plain = {.address = endpoint->address, .port = endpoint->port};
    uint32_t number = 0;

    memcpy(&number, endpoint->address.bytes, sizeof number);

    const uint32_t index = ntohl(number) - first_synthetic;
    if (endpoint->address.family == ADDRESS_V4 && index < names->known.count)
        return (struct destination){
            .is_name = true, .host = names->known.items[index], .port = endpoint->port};
    text_format(plain.host.text, sizeof plain.host.text, "%s", address_format(&endpoint->address).text);
    return plain;
}
