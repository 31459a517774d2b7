/* Parses HTTP/1 messages, and judges nothing. This is the only module that knows the library http-parser. */
#pragma once

#include "spec/schema.h"

/* The state of one message that is being parsed. */
struct http_reader {
    uint64_t library_state[4];
    unsigned status; /* a response's status code, once its status line has been parsed */
};

enum http_progress { HTTP_INCOMPLETE, HTTP_COMPLETE, HTTP_MALFORMED };

struct http_head {
    const char *method; /* a static string */
    const char *target;
    unsigned major, minor;
    pair_list fields;
    bool is_chunked, has_length, has_body;
    uint64_t content_length;
};

/* Starts a request. `text` must be exactly one head, up to and including its empty line. */
MUST_CHECK bool http_read_head(struct arena *arena, struct http_reader *reader, const char *text,
                               size_t length, struct http_head *head);

struct http_body_sink {
    void (*take)(void *context, const char *bytes, size_t length);
    void *context;
};

/* Goes on with the request's body, and gives its content to `sink` without chunk framing, chunk extensions or
 * trailers. It stops at the body's end, and sets `*used` to the number of bytes that it has parsed. */
enum http_progress http_read_body(struct http_reader *reader, const char *bytes, size_t length,
                                  struct http_body_sink sink, size_t *used);

void http_start_response(struct http_reader *reader);

/* Parses up to the end of a response, and sets `*used` to the number of bytes that it has parsed. A body of
 * known length is not parsed: the response is complete at the end of its head, and `*body_left` is set to the
 * length. `is_bodiless` is for the answer to a request that gets no body whatever the head says, such as
 * HEAD. */
enum http_progress http_read_response(struct http_reader *reader, const char *bytes, size_t length,
                                      bool is_bodiless, uint64_t *body_left, size_t *used);
