/* The stage's network: the servers' addresses, and for a sandbox a namespace with a veth that leads to them,
 * as an engine would make it. Every address is one that is reserved for documentation. */
#pragma once

#include "base/error.h"
#include "cmd/probe/protocol.h"

#define SERVER_ADDRESS_V6 "2001:db8::1"

bool kernel_has_ipv6(void);

MUST_CHECK bool links_add_server_addresses(struct error *err);

/* Makes a sandbox's network namespace, and binds it at `path`. Each needs a different `number`, from 1 up. */
MUST_CHECK bool link_make(unsigned number, const char *path, struct error *err);
