#include "cmd/api/connection.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/needed.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static bool is_suspended_in(enum http_phase phase)
{
    return phase == PARSING || phase == EXECUTING || phase == ASKING;
}

void http_enter(struct http_connection *connection, enum http_phase phase)
{
    if (is_suspended_in(phase) && !is_suspended_in(connection->phase))
        MHD_suspend_connection(connection->library);
    if (!is_suspended_in(phase) && is_suspended_in(connection->phase)) {
        MHD_resume_connection(connection->library);
        connection->server->resumed = true;
    }
    connection->phase = phase;
    connection->deadline_ms =
        is_suspended_in(phase) ? NEVER : clock_now_ms() + connection->server->timeout_ms;
}

/* libmicrohttpd notices the shutdown and closes its copy of the socket. The launcher notices the end of the
 * channel. */
void http_drop(struct http_connection *connection)
{
    (void)shutdown(connection->socket, SHUT_RDWR);
    fd_close(&connection->channel);
    http_enter(connection, CLOSING);
}

static void respond(struct http_connection *connection, unsigned status, struct MHD_Response *response,
                    const char *type, struct pair header)
{
    const struct pair headers[] = {
        header,
        {"Content-Type", type},
        {status == MHD_HTTP_TOO_MANY_REQUESTS ? "Retry-After" : NULL, "1"},
        {connection->server->control < 0 ? "Connection" : NULL, "close"},
    };
    bool whole = true;

    free(buffer_take(&connection->body).data);
    FOR_EACH_IN_ARRAY (each, headers)
        whole &= !each->key || MHD_add_response_header(response, each->key, each->value) == MHD_YES;
    if (whole && MHD_queue_response(connection->library, status, response) == MHD_YES)
        http_enter(connection, WRITING);
    else
        http_drop(connection);
    MHD_destroy_response(response);
}

/* The kernel sends the file, so a large result does not grow this process. The response owns `file`. */
void http_respond_with_file(struct http_connection *connection, unsigned status, struct pair header, int file)
{
    connection->held_bytes = (size_t)lseek(file, 0, SEEK_END);
    connection->launcher_counts_response = true;
    respond(connection, status, needed(MHD_create_response_from_fd64(connection->held_bytes, file)),
            connection->content_type, header);
}

static struct bytes error_body(struct arena *arena, const char *message)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    char *line = arena_strdup(arena, message);

    text_make_printable(line);
    json_open_object(writer, NULL);
    json_put_string(writer, "error", line);
    json_close_object(writer);
    return json_end(writer);
}

void http_respond_with_error(struct http_connection *connection, unsigned status, struct pair header,
                             const char *message)
{
    OWNED_ARENA arena = {0};
    const struct bytes body = error_body(&arena, message);

    connection->held_bytes = body.length;
    respond(connection, status,
            needed(MHD_create_response_from_buffer(body.length, body.data, MHD_RESPMEM_MUST_COPY)), JSON_TYPE,
            header);
}

/* libmicrohttpd takes no response in the middle of a request, so this one goes straight to the socket. */
void http_refuse(int socket, unsigned status, const char *message)
{
    OWNED_ARENA arena = {0};
    const struct bytes body = error_body(&arena, message);
    const char *response =
        arena_format(&arena,
                     "HTTP/1.1 %u %s\r\nContent-Type: " JSON_TYPE
                     "\r\nContent-Length: %zu\r\n%sConnection: close\r\n\r\n%s",
                     status, MHD_get_reason_phrase_for(status), body.length,
                     status == MHD_HTTP_TOO_MANY_REQUESTS ? "Retry-After: 1\r\n" : "", body.data);

    (void)!fd_write_all(socket, response, strlen(response));
    (void)shutdown(socket, SHUT_WR);
}
