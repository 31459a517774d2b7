/* MCP's methods, in the revisions that begin with `initialize` and in the stateless one. */
#pragma once

#include "cmd/api/mcp/calls.h"

enum { MAX_LISTENERS = 16 };

/* What is known of the client. Start with all zeros, and fill in `calls`. */
struct mcp_peer {
    const char *revision; /* the one that `initialize` agreed on; NULL before that */
    char
        *listeners[MAX_LISTENERS]; /* the IDs of its subscriptions to changes of the tools; NULL where free */
    struct calls calls;
};

/* `message` lies in `arena`. A call that needs it for longer takes the arena, and leaves an empty one. */
void methods_take(struct mcp_peer *peer, struct arena *arena, const struct json *message);

void methods_tell_of_new_tools(const struct mcp_peer *peer);
