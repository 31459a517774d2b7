/* Adapts the callbacks of http-parser to functions that return what they have parsed. */
#include "cmd/gateway/http_syntax.h"

#include <http_parser.h>
#include <string.h>

/* What on_headers_complete returns to make the library treat the message as having no body. */
enum { SKIP_BODY = 1 };

_Static_assert(sizeof(http_parser) <= sizeof((struct http_reader){0}.library_state), "no room for a parser");

struct head_context {
    struct arena *arena;
    struct http_head *head;
    bool is_complete;
};

struct response_context {
    bool is_bodiless;
    uint64_t *body_left;
};

/* The library would run on into the next message, so it is paused at the end of each. */
static int pause_parser(http_parser *parser)
{
    http_parser_pause(parser, 1);
    return 0;
}

static enum http_progress execute(struct http_reader *reader, http_parser *parser,
                                  const http_parser_settings *callbacks, const char *bytes, size_t length,
                                  size_t *used)
{
    *used = http_parser_execute(parser, callbacks, bytes, length);
    parser->data = NULL;
    memcpy(reader->library_state, parser, sizeof *parser);
    reader->status = parser->status_code;
    return HTTP_PARSER_ERRNO(parser) == HPE_OK       ? HTTP_INCOMPLETE
           : HTTP_PARSER_ERRNO(parser) == HPE_PAUSED ? HTTP_COMPLETE
                                                     : HTTP_MALFORMED;
}

static http_parser resume(const struct http_reader *reader, void *context)
{
    http_parser parser;

    memcpy(&parser, reader->library_state, sizeof parser);
    parser.data = context;
    return parser;
}

/* A head is parsed in one piece, so each of these three callbacks gets the whole of its text at once. */
static int on_target(http_parser *parser, const char *text, size_t length)
{
    const struct head_context *context = parser->data;

    context->head->target = arena_strndup(context->arena, text, length);
    return 0;
}

static int on_field_name(http_parser *parser, const char *text, size_t length)
{
    const struct head_context *context = parser->data;
    const struct pair field = {arena_strndup(context->arena, text, length), ""};

    LIST_PUSH(context->arena, context->head->fields, field);
    return 0;
}

static int on_field_value(http_parser *parser, const char *text, size_t length)
{
    const struct head_context *context = parser->data;
    const pair_list fields = context->head->fields;

    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        length--;
    if (fields.count == 0)
        return -1;
    fields.items[fields.count - 1].value = arena_strndup(context->arena, text, length);
    return 0;
}

static int on_request_head_end(http_parser *parser)
{
    ((struct head_context *)parser->data)->is_complete = true;
    return 0;
}

bool http_read_head(struct arena *arena, struct http_reader *reader, const char *text, size_t length,
                    struct http_head *head)
{
    static const http_parser_settings callbacks = {.on_url = on_target,
                                                   .on_header_field = on_field_name,
                                                   .on_header_value = on_field_value,
                                                   .on_headers_complete = on_request_head_end,
                                                   .on_message_complete = pause_parser};
    struct head_context context = {.arena = arena, .head = head};
    http_parser parser = {.data = &context};
    size_t used = 0;

    *head = (struct http_head){0};
    http_parser_init(&parser, HTTP_REQUEST);

    const enum http_progress progress = execute(reader, &parser, &callbacks, text, length, &used);
    head->method = http_method_str(parser.method);
    head->major = parser.http_major;
    head->minor = parser.http_minor;
    head->is_chunked = parser.flags & F_CHUNKED;
    head->has_length = parser.flags & F_CONTENTLENGTH;
    head->has_body = progress == HTTP_INCOMPLETE;
    head->content_length = parser.content_length;
    return used == length && progress != HTTP_MALFORMED && context.is_complete && head->target;
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
    const struct http_body_sink *sink = parser->data;

    sink->take(sink->context, bytes, length);
    return 0;
}

enum http_progress http_read_body(struct http_reader *reader, const char *bytes, size_t length,
                                  struct http_body_sink sink, size_t *used)
{
    static const http_parser_settings callbacks = {.on_body = on_body, .on_message_complete = pause_parser};
    http_parser parser = resume(reader, &sink);

    return execute(reader, &parser, &callbacks, bytes, length, used);
}

void http_start_response(struct http_reader *reader)
{
    http_parser parser = {0};

    http_parser_init(&parser, HTTP_RESPONSE);
    memcpy(reader->library_state, &parser, sizeof parser);
    reader->status = 0;
}

static int on_response_head_end(http_parser *parser)
{
    const struct response_context *context = parser->data;
    const unsigned status = parser->status_code;

    if (status < HTTP_STATUS_OK || status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED ||
        context->is_bodiless)
        return SKIP_BODY;
    if (!(parser->flags & F_CONTENTLENGTH) || parser->uses_transfer_encoding)
        return 0;
    *context->body_left = parser->content_length;
    return SKIP_BODY;
}

enum http_progress http_read_response(struct http_reader *reader, const char *bytes, size_t length,
                                      bool is_bodiless, uint64_t *body_left, size_t *used)
{
    static const http_parser_settings callbacks = {.on_headers_complete = on_response_head_end,
                                                   .on_message_complete = pause_parser};
    struct response_context context = {.is_bodiless = is_bodiless};
    http_parser parser = resume(reader, &context);

    context.body_left = body_left;
    return execute(reader, &parser, &callbacks, bytes, length, used);
}
