/* MCP over standard I/O: JSON-RPC, with a message on each line. */
#pragma once

#include "cmd/api/buffer.h"
#include "libcontainer-c/protocol/service.h"

struct mcp_call {
    char *id; /* the call's JSON-RPC ID, as JSON; NULL in a free slot */
    bool cancelled;
};

struct mcp_session {
    int control, channel;
    struct arena facts_arena;
    struct tool_facts facts;
    struct buffer line;
    bool overlong; /* the rest of this line is skipped */
    bool initialized;
    struct mcp_call calls[MAX_UNANSWERED]; /* the launcher knows each call by its index */
};

/* The caller sets `control`. */
MUST_CHECK bool mcp_open(struct mcp_session *session, struct error *err);

/* Handles one thing that the client or the launcher has sent. Returns false when the session is over. The
 * program then exits, and the end of its channel makes the launcher kill the calls that still run. */
bool mcp_step(struct mcp_session *session, bool wait);
