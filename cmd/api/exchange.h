/* A request and its response, as they pass between libmicrohttpd and a route. Only the HTTP core and the
 * routes that need more than request.h include this. */
#pragma once

#include "cmd/api/buffer.h"
#include "cmd/api/connection.h"
#include "cmd/api/request.h"

struct exchange {
    struct request request;
    struct arena arena;
    struct connection *connection;
    struct MHD_Connection *library;
    int64_t deadline_ms; /* for the head and a whole body together, so that a trickle does not put it off */
    size_t head_bytes;
    bool is_http_1_0;
    bool is_endless;
    bool is_over; /* libmicrohttpd has sent all of the response, or the client is gone */

    enum body_progress { BODY_NOT_BEGUN, BODY_ARRIVING, BODY_COMPLETE } body;
    uint64_t body_length; /* UNKNOWN_LENGTH if it is chunked */
    uint64_t body_received;
    struct bytes piece;
    struct buffer whole_body;
    size_t held_bytes; /* what counts against `request.tenant` */

    /* libmicrohttpd takes no response while a body is arriving. Such a response goes straight to the
     * connection, which is closed after it. */
    enum response_path { UNANSWERED, THROUGH_LIBRARY, DIRECT } response;
    pair_list response_headers;
    struct bytes unsent;
    bool sends_chunks;
    bool stream_has_ended;
};

static inline struct exchange *exchange_of(struct request *request)
{
    return (struct exchange *)request;
}

/* exchange.c: libmicrohttpd's callbacks for a request, in the order in which they come. */
void *exchange_begin(void *unused, const char *target, struct MHD_Connection *library);
enum MHD_Result exchange_continue(void *unused, struct MHD_Connection *library, const char *path,
                                  const char *method, const char *version, const char *piece, size_t *length,
                                  void **context);
void exchange_end(void *unused, struct MHD_Connection *library, void **context,
                  enum MHD_RequestTerminationCode why);

/* exchange.c: lets libmicrohttpd run until it has news for the route. The client has until the deadline. */
void exchange_yield(struct exchange *exchange, enum awaited awaited, int64_t deadline_ms);

/* How long the client may now be silent, or not read. */
int64_t exchange_patience(const struct exchange *exchange);

/* body.c: frees what request_read_all returned. It counts as held until the request ends all the same. */
void request_free_body(struct request *request);

/* response.c: answers 101. The route then has the connection's bytes to itself, and writes with stream_write.
 */
MUST_CHECK bool stream_switch_protocols(struct request *request);

/* response.c: the whole text of an error response, for a client that has no route to answer it. */
struct bytes response_refusal(struct arena *arena, bool as_e2b, unsigned status, const char *message);
