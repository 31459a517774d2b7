/* The names that a workload has looked up, each with a synthetic address from 198.18.0.0/15. The address that
 * a connection goes to then tells the gateway which name is meant. An address is never reused, since a client
 * may remember it for as long as it likes. */
#pragma once

#include "cmd/gateway/rules.h"

/* A workload chooses the names under a wildcard rule freely, and each one that is resolved leaks up to 253
 * bytes to the zone's owner. This limit bounds the leak. */
enum { MAX_WILDCARD_NAMES = 1024 };

struct names {
    struct arena *arena;
    const struct rules *rules;
    LIST(struct host_name) known;
    size_t under_wildcards;
};

/* Gives an allowed name its address. Returns false if there are too many names already. */
MUST_CHECK bool names_assign(struct names *names, const struct host_name *name, struct address *address);

/* Returns the name that a synthetic address stands for. Any other address stands for itself. */
struct destination names_destination(const struct names *names, const struct endpoint *endpoint);
