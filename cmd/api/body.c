/* Reads a request's body, in pieces or whole. */
#include "cmd/api/exchange.h"

#include "base/number.h"
#include "cmd/api/tenants.h"

#include <stdlib.h>

static bool read_piece(struct exchange *exchange, int64_t deadline_ms, struct bytes *piece)
{
    if (exchange->response == THROUGH_LIBRARY && exchange->body != BODY_COMPLETE)
        return false;
    exchange->piece = (struct bytes){(char *)"", 0};
    if (exchange->body != BODY_COMPLETE)
        exchange_yield(exchange, exchange->response == UNANSWERED ? AWAIT_REST_OF_REQUEST : AWAIT_OTHER,
                       deadline_ms);
    *piece = exchange->piece;
    return !exchange->is_over;
}

bool request_read(struct request *request, struct bytes *piece)
{
    return read_piece(exchange_of(request), exchange_patience(exchange_of(request)), piece);
}

static bool refuse_as_too_large(struct request *request, size_t max_bytes)
{
    respond_error(request, MHD_HTTP_CONTENT_TOO_LARGE, "the body is larger than %s",
                  quantity_format(max_bytes, UNIT_BYTES).text);
    return false;
}

static bool refuse_for_room(struct request *request)
{
    respond_error(request, MHD_HTTP_TOO_MANY_REQUESTS, TOO_MUCH_HELD);
    return false;
}

bool request_read_all(struct request *request, size_t max_bytes, struct bytes *body)
{
    struct exchange *exchange = exchange_of(request);
    const uint64_t announced = exchange->body_length == UNKNOWN_LENGTH ? 0 : exchange->body_length;
    struct bytes piece;

    if (announced > max_bytes)
        return refuse_as_too_large(request, max_bytes);
    if (!tenant_has_room(request->tenant, announced))
        return refuse_for_room(request);
    do {
        if (!read_piece(exchange, exchange->deadline_ms, &piece))
            return false;
        if (piece.length > max_bytes - exchange->whole_body.length)
            return refuse_as_too_large(request, max_bytes);
        if (!tenant_hold(request->tenant, piece.length))
            return refuse_for_room(request);
        exchange->held_bytes += piece.length;
        buffer_add(&exchange->whole_body, piece.data, piece.length);
    } while (piece.length > 0);
    *body = (struct bytes){exchange->whole_body.data, exchange->whole_body.length};
    return true;
}

void request_free_body(struct request *request)
{
    struct buffer *body = &exchange_of(request)->whole_body;

    free(body->data);
    *body = (struct buffer){0};
}
