/* The routing table of a network namespace. */
#pragma once

#include "base/error.h"
#include "spec/address.h"

/* A socket to the calling process's network namespace, or -1. */
int routes_connect(struct error *err);

/* Leads whatever has no other IPv4 route to loopback, from 127.0.0.1, so that the firewall gets to see it.
 * It is in the table that is tried last, which engines neither read nor write. Routes with different
 * `tag`s stand side by side. */
MUST_CHECK bool route_add_last_resort(uint32_t tag, struct error *err);
MUST_CHECK bool route_remove_last_resort(uint32_t tag, struct error *err);

/* Whether the kernel would deliver a packet for this address to the namespace of `netlink` itself. */
MUST_CHECK bool route_is_local(int netlink, const struct address *address, bool *local, struct error *err);
