/* The routing table of a network namespace. */
#pragma once

#include "base/error.h"
#include "spec/address.h"

/* Returns an rtnetlink socket for the caller's network namespace, or -1. */
int routes_connect(struct error *err);

/* Routes every IPv4 packet that has no other route to loopback, with source 127.0.0.1. Without a route,
 * connect would fail before the firewall could redirect it to the gateway. The route is in the table that is
 * consulted last, which engines do not touch. Routes with different tags coexist. */
MUST_CHECK bool route_add_last_resort(uint32_t tag, struct error *err);
MUST_CHECK bool route_remove_last_resort(uint32_t tag, struct error *err);

/* Whether the kernel would deliver a packet for this address to the namespace of `netlink` itself. */
MUST_CHECK bool route_is_local(int netlink, const struct address *address, bool *local, struct error *err);
