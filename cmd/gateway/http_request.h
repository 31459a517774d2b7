/* The HTTP/1 requests of one connection. Each is parsed, checked, and written afresh from its parts, so that
 * no server can find a request in the bytes that the gateway did not see (request smuggling).
 *
 * A server that answers without reading a body takes that body for the next request. So a head is held back
 * until its whole body has been seen to contain no request line. If the body is too long or too slow for
 * that, or does contain one, the request becomes the connection's last: it says "Connection: close", and no
 * other request follows it. */
#pragma once

#include "cmd/gateway/http_response.h"
#include "cmd/gateway/request_line.h"
#include "cmd/gateway/rules.h"

struct http_requests {
    const struct destination *destination;
    credential_list credentials;     /* added to each request; empty except inside TLS to a verified server */
    bool wants_websocket;            /* what follows depends on the server's reply; the caller clears this */
    struct http_responses responses; /* the caller passes the server's bytes through this */

    struct http_reader reader;
    const char *method; /* the method of the latest request */
    size_t searched;    /* how much of the coming head has been looked through for its end */
    bool in_body, is_chunked, past_first, is_last;

    /* These buffers hold the parts of a request that have been checked but not yet sent. Only one head is
     * sent: `closing_head` if the request turns out to be the connection's last. */
    struct evbuffer *head, *closing_head, *body;
    bool end_is_due; /* the body's last byte is in `body` */
    struct request_line_search search;
    bool body_has_request, has_waited_for_answer;
};

void http_requests_start(struct http_requests *requests, const struct destination *destination);
void http_requests_free(struct http_requests *requests);

/* Moves from `in` to `out` all that can be checked so far. No part of a head passes before the whole head is
 * checked. */
enum network_reason http_requests_pass(struct http_requests *requests, struct evbuffer *in,
                                       struct evbuffer *out);

enum http_wait {
    WAITS_FOR_NOTHING,
    WAITS_FOR_BODY,   /* a head is held */
    WAITS_FOR_ANSWER, /* a body with a request line in it is held, in case the server answers without it */
    WAITS_FOR_CLOSE,  /* the last request has gone */
};

enum http_wait http_requests_wait(const struct http_requests *requests);

/* Makes the next call of http_requests_pass release a head or body that is being held. */
void http_requests_stop_waiting(struct http_requests *requests);
