/* The addresses that are not the public Internet's. */
#pragma once

#include "spec/address.h"

/* Whether one special range holds the whole of this one. */
bool range_is_special(const struct address_range *range);
bool address_is_special(const struct address *address);

/* The IPv4 address that an IPv6 one leads to, where its form says. */
MUST_CHECK bool address_unwrap(const struct address *address, struct address *inner);
