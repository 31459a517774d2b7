/* How a call's thread reaches the session's sandbox. All of these block. */
#pragma once

#include "cmd/api/mcp/calls.h"
#include "libcontainer-c/protocol/session.h"

#define WORKING_DIRECTORY "/workspace"

/* Returns a connection for one request, or fills in `end` and returns -1. A call's first one starts a sandbox
 * if there is none, and notes why the last has ended. Its later ones go only to that same sandbox. */
int sandbox_connect(void *call, struct session_end *end);

/* The number of the last sandbox that was started, or 0. */
uint32_t sandbox_latest(void);

void sandbox_reset(struct call *call);

/* Waits until the connection is readable. Returns false, once, if the call is asked to stop. */
bool sandbox_await(struct call *call, int connection);

struct sandbox_exchange {
    struct session_request request; /* its user and directory are filled in */
    struct bytes input;

    /* Collects at most `most` bytes of standard output, in the caller's arena. With 0, the output goes to the
     * call's result, as standard error always does. */
    size_t most;
    struct bytes output;
    struct session_end end;
};

/* Returns whether the status is SESSION_DONE. */
MUST_CHECK bool sandbox_exchange(struct arena *arena, struct call *call, struct sandbox_exchange *exchange);

/* Reads a file of at most `most` bytes. */
MUST_CHECK bool sandbox_read_file(struct arena *arena, struct call *call, const char *path, size_t most,
                                  struct bytes *content, struct error *err);
