/* The HTTP/1 requests of one connection. Each is parsed, checked, and written afresh from its parts, so
 * that no server can find in the bytes a request that the gateway did not.
 *
 * A server that answers without reading a body takes that body for the next request. So a head waits until
 * its body has been seen whole, with no request line in it. Where that cannot be, the request is the
 * connection's last: it says "Connection: close", and no other follows it. */
#pragma once

#include "cmd/gateway/http_response.h"
#include "cmd/gateway/request_line.h"
#include "cmd/gateway/rules.h"

struct http_requests {
    const struct destination *destination;
    credential_list credentials;     /* to set on each; empty but inside TLS to a verified server */
    bool wants_websocket;            /* what follows depends on the server's reply; the caller clears this */
    struct http_responses responses; /* the caller passes the server's bytes through this */

    http_parser parser;
    size_t searched; /* how much of the coming head has been looked through for its end */
    bool in_body, is_chunked, past_first, is_last;

    /* What has been checked and has not gone yet. One of the two heads goes. */
    struct evbuffer *head, *closing_head, *body;
    bool end_is_due; /* the body's last byte is in `body` */
    struct request_line_search search;
    bool body_has_request, has_waited_for_answer;
};

void http_requests_start(struct http_requests *requests, const struct destination *destination);
void http_requests_free(struct http_requests *requests);

/* Moves from `in` to `out` all that can be checked so far. No part of a head goes before the whole is. */
enum network_reason http_requests_pass(struct http_requests *requests, struct evbuffer *in,
                                       struct evbuffer *out);

enum http_wait {
    WAITS_FOR_NOTHING,
    WAITS_FOR_BODY,   /* a head is held */
    WAITS_FOR_ANSWER, /* a body with a request line in it is held, in case the server answers without it */
    WAITS_FOR_CLOSE,  /* the last request has gone */
};

enum http_wait http_requests_wait(const struct http_requests *requests);

/* Lets go of a head or a body that is held, at the next pass. */
void http_requests_stop_waiting(struct http_requests *requests);
