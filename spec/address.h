/* IP addresses and ranges in binary form. Each has a single accepted spelling, so that a rule and a request
 * cannot be read in two ways. */
#pragma once

#include "base/compiler.h"

struct address {
    enum address_family { ADDRESS_V4 = 4, ADDRESS_V6 = 6 } family;
    uint8_t bytes[16]; /* an IPv4 address is in the first four, and the rest are 0 */
};

struct address_range {
    struct address first;
    unsigned prefix; /* in bits */
};

struct address_text {
    char text[48];
};

/* Accepts only what address_format would write, in either letter case: no octal, no short forms and no
 * zone. */
MUST_CHECK bool address_parse(const char *text, struct address *address);
/* Accepts any form that inet_pton does. This is for system files, which may write an IPv6 address out in
 * full. */
MUST_CHECK bool address_parse_any_form(const char *text, struct address *address);
struct address_text address_format(const struct address *address);
unsigned address_bits(const struct address *address);

/* Parses "10.0.0.0/8", or a single address. No bit may be set after the prefix. */
MUST_CHECK bool range_parse(const char *text, struct address_range *range);
bool range_contains(const struct address_range *range, const struct address *address);
