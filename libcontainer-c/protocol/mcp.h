/* What the api program and the launcher say to each other under `mcp`, beyond service.h. */
#pragma once

#include "libcontainer-c/protocol/service.h"

/* How much of a result the model is shown. The rest becomes resources. */
enum {
    MAX_SHOWN_STDOUT_BYTES = 12000,
    MAX_SHOWN_STDERR_BYTES = 4000,
    MAX_SHOWN_IMAGE_BYTES = 1 << 20,
    MAX_SHOWN_IMAGES = 4,
    MAX_SHOWN_FILES = 20,
};

/* What one call may leave as resources. */
enum { MAX_CALL_RESOURCE_BYTES = 128 << 20, MAX_CALL_RESOURCES = 1000 };

/* The answer to API_EXECUTE is packed with parts_pack: first the tool's result as JSON, and then these parts
 * for each resource that the result names. */
enum { RESOURCE_URI, RESOURCE_NAME, RESOURCE_CONTENT, PARTS_PER_RESOURCE };

/* "runcage://GROUP/NAME", with the name's special bytes escaped. */
const char *resource_uri(struct arena *arena, const char *group, const char *name);

/* "image/png" or "image/jpeg" if the content starts like one, and otherwise NULL. */
const char *image_type_of(struct bytes content);

/* Under `mcp --session`, the api program starts with this blocking socket to the launcher's session worker.
 * It sends one request at a time. It cannot name a sandbox, a profile or a path of the host. */
enum { API_SESSION_FD = API_PRIVATE_KEY_FD + 1 };

struct mcp_request {
    enum mcp_request_kind {
        MCP_OPEN,  /* the answer comes with a connection to the warden, which has RIGHTS_WORK */
        MCP_RESET, /* keeps the changes and ends the sandbox */
    } kind;

    /* MCP_OPEN fails unless this sandbox still runs. With 0, it starts a sandbox if there is none. */
    uint32_t sandbox;
};

struct mcp_answer {
    uint32_t sandbox;   /* counts the session's sandboxes, from 1 */
    struct error error; /* why there is no connection */
    struct error news;  /* for the model: how the last sandbox ended, and what became of its changes */
};
