#include "cmd/api/e2b/held_body.h"

enum { HELD_BYTES = 256 << 10, SMALLEST_WRITE_BYTES = 32 << 10 };

static void add_headers(const struct held_body *body)
{
    FOR_EACH (header, body->headers)
        respond_header(body->request, header->key, header->value);
}

static bool flush(struct held_body *body)
{
    const size_t length = body->held.count;

    body->held.count = 0;
    return length == 0 || stream_write(body->request, body->held.items, length);
}

bool held_body_add(struct held_body *body, struct bytes more)
{
    bytes_append(body->request->arena, &body->held, more.data, more.length);
    if (body->has_begun)
        return body->held.count < SMALLEST_WRITE_BYTES || flush(body);
    if (body->held.count <= HELD_BYTES)
        return true;
    body->has_begun = true;
    add_headers(body);
    return stream_begin(body->request, 200, body->type, UNKNOWN_LENGTH) && flush(body);
}

void held_body_end(struct held_body *body)
{
    if (!body->has_begun) {
        add_headers(body);
        respond(body->request, 200, body->type,
                (struct bytes){body->held.items ? body->held.items : (char *)"", body->held.count});
    } else if (flush(body)) {
        stream_end(body->request);
    }
}
