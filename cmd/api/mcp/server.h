/* MCP over standard I/O: JSON-RPC, with a message on each line. */
#pragma once

#include "cmd/api/mcp/id_finder.h"
#include "cmd/api/mcp/methods.h"

struct mcp_server {
    int control;
    struct arena facts_arena;
    struct tool_facts facts;
    struct buffer line;
    struct id_finder id_finder;
    bool overlong;  /* the rest of this line is skipped */
    int64_t due_ms; /* when a call has to be answered, or to send progress */
    struct mcp_peer peer;
};

/* The caller sets `control`. The calls' threads use the server until the process is gone. */
MUST_CHECK bool mcp_open(struct mcp_server *server, struct error *err);

/* Handles one thing that the client or the launcher has sent, and whatever is due. Returns false when the
 * session is over. The program then exits, and the end of its channels makes the launcher end the sandboxes.
 */
bool mcp_step(struct mcp_server *server, bool wait);
