/* The table of special address ranges. */
#include "cmd/gateway/special.h"

#include <string.h>

#define V4(prefix, ...)                     \
    {                                       \
        {ADDRESS_V4, {__VA_ARGS__}}, prefix \
    }
#define V6(prefix, ...)                     \
    {                                       \
        {ADDRESS_V6, {__VA_ARGS__}}, prefix \
    }

static const struct address_range special_ranges[] = {
    V4(8, 0),                 /* unspecified, and "this network" */
    V4(8, 10),                /* private */
    V4(10, 100, 64),          /* shared among a carrier's customers */
    V4(8, 127),               /* loopback */
    V4(32, 168, 63, 129, 16), /* Azure's platform services, at an address that looks public */
    V4(16, 169, 254),         /* link-local, with most clouds' metadata */
    V4(12, 172, 16),          /* private */
    V4(24, 192, 0, 0),        /* protocol assignments */
    V4(24, 192, 0, 2),        /* documentation */
    V4(24, 192, 88, 99),      /* 6to4 relays */
    V4(16, 192, 168),         /* private */
    V4(15, 198, 18),          /* benchmarking, and the gateway's synthetic addresses */
    V4(24, 198, 51, 100),     /* documentation */
    V4(24, 203, 0, 113),      /* documentation */
    V4(4, 224),               /* multicast */
    V4(4, 240),               /* reserved, and broadcast */

    /* Only 2000::/3 is public. These three are the rest: unspecified, loopback, mapped, compatible, NAT64,
     * unique local, link-local, multicast, and all that is not assigned. */
    V6(3, 0x00), /* ::/3 */
    V6(2, 0x40), /* 4000::/2 */
    V6(1, 0x80), /* 8000::/1 */

    V6(23, 0x20, 0x01),             /* protocol assignments, with Teredo and benchmarking */
    V6(32, 0x20, 0x01, 0x0d, 0xb8), /* documentation */
    V6(16, 0x20, 0x02),             /* 6to4 */
    V6(20, 0x3f, 0xff),             /* documentation */
};

/* The IPv6 ranges that wrap an IPv4 address, which in each case follows the prefix. */
static const struct address_range wrappers[] = {
    V6(96, [10] = 0xff, 0xff),      /* mapped */
    V6(96, 0x00, 0x64, 0xff, 0x9b), /* NAT64 */
    V6(16, 0x20, 0x02),             /* 6to4 */
};

bool range_is_special(const struct address_range *range)
{
    FOR_EACH_IN_ARRAY (special, special_ranges)
        if (range->prefix >= special->prefix && range_contains(special, &range->first))
            return true;
    return false;
}

bool address_is_special(const struct address *address)
{
    return range_is_special(&(struct address_range){*address, address_bits(address)});
}

bool address_unwrap(const struct address *address, struct address *inner)
{
    FOR_EACH_IN_ARRAY (wrapper, wrappers) {
        if (range_contains(wrapper, address)) {
            *inner = (struct address){.family = ADDRESS_V4};
            memcpy(inner->bytes, address->bytes + wrapper->prefix / 8, 4);
            return true;
        }
    }
    return false;
}
