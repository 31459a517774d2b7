/* What `serve` and `mcp` tell the launcher, which they become. */
#pragma once

#include "libcontainer-c/protocol/service.h"
#include "libcontainer-c/session/handover.h"

#define IMAGE_BASE "image:"

struct service_settings {
    struct runtime runtime;
    struct log_settings log;
    bool mcp;           /* serve MCP over standard I/O, and not HTTP on a socket */
    const char *socket; /* the path to listen at; NULL if systemd passes the socket, or there is none */
    uint64_t socket_mode;
    const char *listen; /* ADDRESS:PORT; NULL if the service takes no TCP connections, and so no API keys */
    const char *domain; /* as in struct api_settings */
    const char *tls_certificate, *tls_key; /* NULL without TLS */
    bool behind_proxy;
    pair_list
        bases;     /* from name to directory, or to IMAGE_BASE and the name of one of the operator's images */
    uint64_t pool; /* how many sandboxes to keep ready for each base */
    uint64_t concurrency, per_tenant, queue;
    uint64_t timeout_ms; /* how long a client has to send a request, and to read the response */

    /* Only for `mcp`. */
    bool session;                      /* its tools share one lasting sandbox */
    const char *workspace, *artifacts; /* absolute paths; each may be NULL */
    uint64_t answer_within_ms;
};

extern const struct schema service_settings_schema;
