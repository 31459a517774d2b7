/* Reads a multipart/form-data body of any size, piece by piece.
 *
 * libmicrohttpd's post processor will not do. It does not say where a part ends, so an empty file cannot be
 * told from a slow one, and it cuts a file name short at an escaped quote. */
#pragma once

#include "base/file.h"

enum { MAX_BOUNDARY_BYTES = 70, MAX_PART_HEAD_BYTES = 16 << 10 };

/* It is large, so it belongs in an arena. */
struct multipart {
    /* What the last step yielded. It lasts until the next one. */
    const char *name, *filename; /* `filename` is NULL if the part has none */
    struct bytes data;           /* not followed by a NUL */

    enum { IN_PREAMBLE, IN_HEAD, IN_CONTENT, IN_EPILOGUE } place;
    char delimiter[sizeof "\r\n--" + MAX_BOUNDARY_BYTES];
    size_t skipped;    /* the bytes of the preamble and the epilogue */
    size_t start, end; /* the part of `buffer` that is yet to be read */
    char buffer[64 << 10];
};

enum multipart_step {
    MULTIPART_NEEDS_INPUT,
    MULTIPART_HEAD, /* a part begins, with `name` and `filename` */
    MULTIPART_DATA,
    MULTIPART_PART_END,
    MULTIPART_MALFORMED,
};

/* Whether a Content-Type is `wanted`, whatever its parameters. `type` may be NULL. */
bool media_type_is(const char *type, const char *wanted);

/* `type` is the request's Content-Type, which names the boundary. */
MUST_CHECK bool multipart_begin(struct multipart *multipart, const char *type, struct error *err);

/* Takes what it needs from the front of `input`, and all of it before it asks for more. */
enum multipart_step multipart_next(struct multipart *multipart, struct bytes *input, struct error *err);

/* Whether the closing boundary has come. */
bool multipart_is_complete(const struct multipart *multipart);
