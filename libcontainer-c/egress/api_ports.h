/* The TCP ports on which this host serves runcage's API. A sandbox that could reach it could use a key that
 * it has found to start more sandboxes, so every gateway denies these ports on the host's own addresses,
 * whatever its profile allows. A server marks its port by locking the byte of that number in one file, so the
 * mark goes when the server does. */
#pragma once

#include "base/error.h"

/* Call this before listening. Returns a descriptor that holds the mark, or -1. */
int api_port_mark(uint16_t port, struct error *err);

/* If that cannot be found out the answer is yes, which can only lead to a denial. */
bool api_port_is_marked(uint16_t port);
