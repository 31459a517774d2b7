/* Answers a request, whole or as a stream. Each function returns once its bytes are with the kernel. */
#include "cmd/api/exchange.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/needed.h"
#include "base/parts.h"
#include "base/text.h"
#include "cmd/api/head.h"
#include "cmd/api/tenants.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

enum { STREAM_BLOCK_BYTES = 65536 };

void respond_header(struct request *request, const char *name, const char *value)
{
    /* libmicrohttpd refuses an empty value, and a client reads a space as one. */
    char *line = arena_strdup(request->arena, *value ? value : " ");

    for (char *each = line; *each; each++)
        if (!head_allows_in_value(*each))
            *each = '?';
    LIST_PUSH(request->arena, exchange_of(request)->response_headers,
              (struct pair){arena_strdup(request->arena, name), line});
}

static struct bytes format_head(struct arena *arena, unsigned status, pair_list headers)
{
    return head_format(
        arena, arena_format(arena, "HTTP/1.1 %u %s", status, MHD_get_reason_phrase_for(status)), headers);
}

/* Chooses the response's path. Returns false if there is to be none. */
static bool begin_response(struct exchange *exchange, const char *type, bool must_be_direct)
{
    if (exchange->response != UNANSWERED)
        return false;

    /* The whole body has come, so libmicrohttpd's last call is next, and the connection can stay open. */
    if (exchange->body == BODY_ARRIVING && exchange->body_received == exchange->body_length)
        exchange_yield(exchange, AWAIT_OTHER, connection_timeout(exchange->connection));
    exchange->response = must_be_direct || exchange->body == BODY_ARRIVING ? DIRECT : THROUGH_LIBRARY;
    if (type)
        respond_header(&exchange->request, "Content-Type", type);
    if (exchange->response == DIRECT || http_is_stopping(exchange->connection->server))
        respond_header(&exchange->request, "Connection", "close");
    return !exchange->is_over;
}

/* Takes over `response`, and returns when libmicrohttpd has sent it all or wants the first piece of it. */
static void queue(struct exchange *exchange, unsigned status, struct MHD_Response *response)
{
    bool whole = true;

    FOR_EACH (header, exchange->response_headers)
        whole &= MHD_add_response_header(response, header->key, header->value) == MHD_YES;
    if (!whole || MHD_queue_response(exchange->library, status, response) != MHD_YES)
        exchange->is_over = true;
    MHD_destroy_response(response);
    exchange_yield(exchange, AWAIT_OTHER, exchange_patience(exchange));
}

static bool send_directly(struct exchange *exchange, const void *bytes, size_t length)
{
    struct connection *connection = exchange->connection;

    exchange->is_over =
        exchange->is_over || !connection_await(connection, AWAIT_OTHER, exchange_patience(exchange)) ||
        !connection_send(connection, bytes, length) || !connection_await(connection, AWAIT_OTHER, NEVER);
    return !exchange->is_over;
}

static bool send_head_directly(struct exchange *exchange, unsigned status)
{
    const struct bytes head = format_head(&exchange->arena, status, exchange->response_headers);

    return send_directly(exchange, head.data, head.length);
}

static bool begin_directly(struct exchange *exchange, unsigned status, uint64_t length)
{
    struct request *request = &exchange->request;
    const bool has_body = head_response_has_body(request->method, status);

    exchange->sends_chunks = has_body && length == UNKNOWN_LENGTH && !exchange->is_http_1_0;
    if (exchange->sends_chunks)
        respond_header(request, "Transfer-Encoding", "chunked");
    else if (has_body && length != UNKNOWN_LENGTH)
        respond_header(request, "Content-Length", arena_format(request->arena, "%" PRIu64, length));
    if (!send_head_directly(exchange, status) || !has_body)
        exchange->is_over = true;
    return !exchange->is_over;
}

void respond(struct request *request, unsigned status, const char *type, struct bytes body)
{
    struct exchange *exchange = exchange_of(request);

    if (!begin_response(exchange, type, false))
        return;
    tenant_hold_anyway(request->tenant, body.length);
    if (exchange->response == THROUGH_LIBRARY)
        queue(exchange, status,
              needed(MHD_create_response_from_buffer(body.length, body.data, MHD_RESPMEM_PERSISTENT)));
    else if (begin_directly(exchange, status, body.length))
        (void)send_directly(exchange, body.data, body.length);
    tenant_release(request->tenant, body.length);
    exchange->is_over = true;
}

/* The kernel sends the file, so a large result does not grow this process. */
void respond_with_file(struct request *request, unsigned status, const char *type, int file)
{
    struct exchange *exchange = exchange_of(request);
    OWNED_FD owned = file;
    const size_t size = (size_t)lseek(file, 0, SEEK_END);

    if (begin_response(exchange, type, false) && exchange->response == THROUGH_LIBRARY) {
        tenant_hold_anyway(request->tenant, size);
        queue(exchange, status, needed(MHD_create_response_from_fd64(size, fd_take(&owned))));
        tenant_release(request->tenant, size);
    }
    exchange->is_over = true;
}

static struct bytes error_body(struct arena *arena, bool as_e2b, unsigned status, const char *message)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    char *line = arena_strdup(arena, message);

    text_make_printable(line);
    json_open_object(writer, NULL);
    if (as_e2b)
        json_put_u64(writer, "code", status);
    json_put_string(writer, as_e2b ? "message" : "error", line);
    json_close_object(writer);
    return json_end(writer);
}

void respond_error(struct request *request, unsigned status, const char *format, ...)
{
    struct exchange *exchange = exchange_of(request);
    char message[4096];
    va_list arguments;

    if (exchange->response != UNANSWERED)
        return;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (status == MHD_HTTP_TOO_MANY_REQUESTS)
        respond_header(request, "Retry-After", "1");
    respond(request, status, JSON_TYPE,
            error_body(request->arena, exchange->connection->has_e2b_errors, status, message));
}

struct bytes response_refusal(struct arena *arena, bool as_e2b, unsigned status, const char *message)
{
    const struct bytes body = error_body(arena, as_e2b, status, message);
    pair_list headers = {0};

    LIST_PUSH(arena, headers, (struct pair){"Content-Type", JSON_TYPE});
    LIST_PUSH(arena, headers, (struct pair){"Content-Length", arena_format(arena, "%zu", body.length)});
    LIST_PUSH(arena, headers, (struct pair){"Connection", "close"});
    if (status == MHD_HTTP_TOO_MANY_REQUESTS)
        LIST_PUSH(arena, headers, (struct pair){"Retry-After", "1"});
    return part_of_text(arena_format(arena, "%s%s", format_head(arena, status, headers).data, body.data));
}

/* libmicrohttpd calls this once it has sent all that it was given before. */
static ssize_t give_next_piece(void *context, uint64_t position, char *room, size_t room_bytes)
{
    struct exchange *exchange = context;
    struct connection *connection = exchange->connection;

    /* libmicrohttpd has told the kernel to hold the head back until the body follows, which may be long. */
    if (position == 0 && connection_is_tcp(connection))
        (void)setsockopt(connection->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (exchange->unsent.length == 0)
        coroutine_resume(&connection->route);
    if (exchange->is_over || !coroutine_is_running(&connection->route))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (exchange->stream_has_ended)
        return MHD_CONTENT_READER_END_OF_STREAM;

    const size_t length = MIN(exchange->unsent.length, room_bytes);
    memcpy(room, exchange->unsent.data, length);
    exchange->unsent = (struct bytes){exchange->unsent.data + length, exchange->unsent.length - length};
    return (ssize_t)length;
}

bool stream_begin(struct request *request, unsigned status, const char *type, uint64_t length)
{
    struct exchange *exchange = exchange_of(request);

    /* libmicrohttpd 0.9.75 ends an unknown length with a last chunk even where there must be no body, as for
     * HEAD. A client would take that chunk for the start of the next response. */
    if (!begin_response(exchange, type,
                        length == UNKNOWN_LENGTH && !head_response_has_body(request->method, status)))
        return false;
    if (exchange->response == DIRECT)
        return begin_directly(exchange, status, length);
    queue(exchange, status,
          needed(MHD_create_response_from_callback(length == UNKNOWN_LENGTH ? MHD_SIZE_UNKNOWN : length,
                                                   STREAM_BLOCK_BYTES, give_next_piece, exchange, NULL)));
    return !exchange->is_over;
}

bool stream_switch_protocols(struct request *request)
{
    exchange_of(request)->response = DIRECT;
    return send_head_directly(exchange_of(request), MHD_HTTP_SWITCHING_PROTOCOLS);
}

bool stream_write(struct request *request, const void *bytes, size_t length)
{
    struct exchange *exchange = exchange_of(request);
    OWNED_ARENA arena = {0};
    struct bytes piece = {(char *)bytes, length};

    if (exchange->is_over || length == 0)
        return !exchange->is_over;
    if (exchange->response == DIRECT) {
        piece = exchange->sends_chunks ? head_make_chunk(&arena, piece) : piece;
        return send_directly(exchange, piece.data, piece.length);
    }
    exchange->unsent = piece;
    exchange_yield(exchange, AWAIT_OTHER, exchange_patience(exchange));

    /* After the last byte of a known length the exchange is over, and yet the write has succeeded. */
    const bool was_taken = exchange->unsent.length == 0;
    exchange->unsent.length = 0;
    return was_taken;
}

void stream_end(struct request *request)
{
    struct exchange *exchange = exchange_of(request);

    exchange->stream_has_ended = true;
    if (exchange->response == THROUGH_LIBRARY)
        exchange_yield(exchange, AWAIT_OTHER, exchange_patience(exchange));
    else if (exchange->sends_chunks)
        (void)send_directly(exchange, LAST_CHUNK, strlen(LAST_CHUNK));
    exchange->is_over = true;
}
