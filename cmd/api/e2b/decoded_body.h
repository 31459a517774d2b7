/* A request's body with its Content-Encoding undone, piece by piece. When a function here returns false, the
 * client has been answered or has gone. */
#pragma once

#include "cmd/api/request.h"

#include <zlib.h>

struct decoded_body {
    struct request *request; /* the caller sets this, and leaves the rest zero */
    char *inflated;          /* NULL unless the body is gzip */
    z_stream gzip;
    bool is_whole; /* the gzip so far has ended, and its checksum is right */
};

#define OWNED_DECODED_BODY CLEANUP(decoded_body_close) struct decoded_body

MUST_CHECK bool decoded_body_open(struct decoded_body *body);
void decoded_body_close(struct decoded_body *body);

/* As request_read. */
MUST_CHECK bool decoded_body_read(struct decoded_body *body, struct bytes *piece);
