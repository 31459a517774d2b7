#include "cmd/api/e2b/decoded_body.h"

#include <strings.h>

/* Adding GZIP_ONLY to the window's size is how zlib is told to expect gzip's header and trailer. */
enum { PIECE_BYTES = 64 << 10, GZIP_ONLY = 16 };

bool decoded_body_open(struct decoded_body *body)
{
    const char *encoding = request_header(body->request, "Content-Encoding");

    if (!encoding || strcasecmp(encoding, "identity") == 0)
        return true;
    if (strcasecmp(encoding, "gzip") != 0) {
        respond_error(body->request, 415,
                      "Content-Encoding \"%.80s\" is not supported: send gzip or identity", encoding);
        return false;
    }
    if (inflateInit2(&body->gzip, MAX_WBITS + GZIP_ONLY) != Z_OK) {
        respond_error(body->request, 500, "there is no memory to unpack the body");
        return false;
    }
    body->inflated = arena_alloc(body->request->arena, PIECE_BYTES, 1);
    return true;
}

void decoded_body_close(struct decoded_body *body)
{
    if (body->inflated)
        (void)inflateEnd(&body->gzip);
}

static bool refuse(const struct decoded_body *body, const char *reason)
{
    respond_error(body->request, 400, "the body is not valid gzip: %s",
                  reason ? reason : "it cannot be read");
    return false;
}

bool decoded_body_read(struct decoded_body *body, struct bytes *piece)
{
    z_stream *gzip = &body->gzip;

    if (!body->inflated)
        return request_read(body->request, piece);
    gzip->next_out = (Bytef *)body->inflated;
    gzip->avail_out = PIECE_BYTES;
    while (gzip->avail_out == PIECE_BYTES) {
        if (gzip->avail_in == 0) {
            if (!request_read(body->request, piece))
                return false;
            if (piece->length == 0)
                return body->is_whole || refuse(body, "it ends too early");
            gzip->next_in = (Bytef *)piece->data;
            gzip->avail_in = (uInt)piece->length;
        }

        /* A gzip may consist of several, one after another. */
        const int result =
            body->is_whole && inflateReset(gzip) != Z_OK ? Z_STREAM_ERROR : inflate(gzip, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END)
            return refuse(body, gzip->msg);
        body->is_whole = result == Z_STREAM_END;
    }
    *piece = (struct bytes){body->inflated, PIECE_BYTES - gzip->avail_out};
    return true;
}
