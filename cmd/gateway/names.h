/* The names that a workload has looked up, each with a synthetic address from 198.18.0.0/15. An address
 * keeps its name for good, since a client may remember it for as long as it likes. */
#pragma once

#include "cmd/gateway/rules.h"

/* Each name that is resolved upstream tells its zone's owner up to 253 bytes. */
enum { MAX_WILDCARD_NAMES = 1024 };

struct names {
    struct arena *arena;
    const struct rules *rules;
    LIST(struct host_name) known;
    size_t under_wildcards;
};

/* For an allowed name. False if it is one too many. */
MUST_CHECK bool names_assign(struct names *names, const struct host_name *name, struct address *address);

/* What a connection to this address means. */
struct destination names_destination(const struct names *names, const struct endpoint *endpoint);
