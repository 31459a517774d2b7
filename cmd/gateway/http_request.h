/* The HTTP/1 requests of one connection. Each is parsed, checked, and written afresh from its parts, so
 * that no server can find in the bytes a request that the gateway did not. */
#pragma once

#include "cmd/gateway/rules.h"

#include <event2/buffer.h>
#include <http_parser.h>

struct http_requests {
    const struct destination *destination;
    credential_list credentials; /* to set on each; empty but inside TLS to a verified server */
    bool wants_websocket;        /* what follows depends on the server's reply; the caller clears this */

    http_parser parser;
    size_t searched; /* how much of the coming head has been looked through for its end */
    bool in_body, is_chunked, past_first;
};

/* Moves from `in` to `out` all that can be checked so far. No part of a head goes before the whole is. */
enum network_reason http_requests_pass(struct http_requests *requests, struct evbuffer *in,
                                       struct evbuffer *out);
