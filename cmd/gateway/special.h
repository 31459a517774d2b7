/* The addresses that are not the public Internet's. */
#pragma once

#include "spec/address.h"

/* Whether `range` lies wholly within one special range. */
bool range_is_special(const struct address_range *range);
bool address_is_special(const struct address *address);

/* If an IPv6 address wraps an IPv4 one (mapped, NAT64 or 6to4), sets `*inner` to that and returns true. */
MUST_CHECK bool address_unwrap(const struct address *address, struct address *inner);
