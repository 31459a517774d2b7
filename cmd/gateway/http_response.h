/* Follows the HTTP/1 responses of one connection, to know which request the server has answered. They pass
 * as they are, except that the response to a connection's last request says that it is the last. */
#pragma once

#include "cmd/gateway/http_syntax.h"

#include <event2/buffer.h>

enum { STATUS_SWITCHING_PROTOCOLS = 101, STATUS_FIRST_FINAL = 200, STATUS_FIRST_UNSUCCESSFUL = 300 };

/* Starts as all zeros. */
struct http_responses {
    enum response_stage {
        BETWEEN_RESPONSES,
        IN_STATUS_LINE,
        IN_RESPONSE,
        IN_COUNTED_BODY,
        RESPONSES_OVER,   /* the last response has ended, and nothing that follows it passes */
        RESPONSES_UNREAD, /* the responses could not be parsed, so the rest passes as it is */
    } stage;
    unsigned status;    /* the status of the response to the latest request; 0 until there is one */
    uint64_t body_left; /* how many bytes of the body are still to come, in IN_COUNTED_BODY */

    struct http_reader reader;
    unsigned due;   /* how many requests have no whole response yet */
    uint64_t heads; /* a bit for each request in `due`, the oldest lowest: set if its method is HEAD */
    bool last_is_due;
};

/* Call this for each request, when its head goes to the server. */
void http_responses_expect(struct http_responses *responses, bool is_head, bool is_last);

/* Reads all that the server has just said, and leaves in `said` what the workload is to get. */
void http_responses_pass(struct http_responses *responses, struct evbuffer *said);

/* Accounts for bytes of a body that were spliced unread. They must be fewer than `body_left`. */
void http_responses_skip(struct http_responses *responses, size_t length);

/* Whether the server has answered the latest request, or may have. */
bool http_responses_have_answered(const struct http_responses *responses);

/* Whether the server has refused the connection's last request, and so has no use for the rest of its
 * body. */
bool http_responses_have_refused(const struct http_responses *responses);
