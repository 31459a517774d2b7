#include "cmd/api/proxy_message.h"

#include "base/text.h"
#include "cmd/api/head.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

/* The bound is for all heads of a response together, so that interim ones cannot come without end. */
enum { MAX_RESPONSE_HEAD_BYTES = 32768, HIGHEST_STATUS = 599 };

/* What on_headers_complete returns to the library. */
enum { HEAD_REFUSED = -1, READ_BODY, SKIP_BODY, SWITCH_PROTOCOLS };

static const char *const hop_by_hop[] = {
    "Connection",          "Content-Length",   "Keep-Alive", "Proxy-Authenticate",
    "Proxy-Authorization", "Proxy-Connection", "TE",         "Trailer",
    "Transfer-Encoding",   "Upgrade",
};

/* The proxy answers Expect itself, and writes Host itself. */
static const char *const for_runcage[] = {
    "X-API-Key", ACCESS_TOKEN_HEADER, TRAFFIC_TOKEN_HEADER, SANDBOX_ID_HEADER, SANDBOX_PORT_HEADER, "Expect",
    "Host",
};

static bool is_among(string_list names, const char *name)
{
    FOR_EACH (each, names)
        if (strcasecmp(*each, name) == 0)
            return true;
    return false;
}

static bool is_hop_by_hop(pair_list headers, const char *name)
{
    return is_among(STRINGS_OF(hop_by_hop), name) || head_lists(headers, "Connection", name);
}

/* Any other Authorization header is for the server in the sandbox. */
static bool is_for_runcage(const struct pair *header)
{
    return is_among(STRINGS_OF(for_runcage), header->key) ||
           (strcasecmp(header->key, "Authorization") == 0 && head_bearer_key(header->value));
}

bool proxy_asks_for_websocket(const struct request *request)
{
    return text_equal(request->method, "GET") && head_body_length(request) == 0 &&
           head_lists(request->headers, "Connection", "upgrade") &&
           head_lists(request->headers, "Upgrade", "websocket");
}

struct bytes proxy_request_head(const struct request *request)
{
    struct arena *arena = request->arena;
    const char *host = request_header(request, "Host");
    const uint64_t length = head_body_length(request);
    const bool upgrades = proxy_asks_for_websocket(request);
    pair_list headers = {0};

    LIST_PUSH(arena, headers, (struct pair){"Host", host ? host : "localhost"});
    FOR_EACH (header, request->headers)
        if (!is_hop_by_hop(request->headers, header->key) && !is_for_runcage(header))
            LIST_PUSH(arena, headers, *header);
    if (length == UNKNOWN_LENGTH)
        LIST_PUSH(arena, headers, (struct pair){"Transfer-Encoding", "chunked"});
    else if (request_header(request, "Content-Length"))
        LIST_PUSH(arena, headers, (struct pair){"Content-Length", arena_format(arena, "%" PRIu64, length)});
    LIST_PUSH(arena, headers, (struct pair){"Connection", upgrades ? "Upgrade" : "close"});
    if (upgrades)
        LIST_PUSH(arena, headers, (struct pair){"Upgrade", "websocket"});
    return head_format(arena, arena_format(arena, "%s %s HTTP/1.1", request->method, request->target),
                       headers);
}

/* Returns what makes the library stop. */
static int refuse(struct port_response *response, const char *problem)
{
    response->progress = RESPONSE_FAILED;
    response->problem = problem;
    return HEAD_REFUSED;
}

static void finish_text(struct port_response *response)
{
    struct arena *arena = response->request->arena;
    const char *text =
        arena_strndup(arena, response->text.count ? response->text.items : "", response->text.count);

    if (response->is_in_value)
        response->fields.items[response->fields.count - 1].value = head_trim(arena, text);
    else
        LIST_PUSH(arena, response->fields, (struct pair){text, ""});
    response->text.count = 0;
}

/* A name or a value may come in several pieces. Those that follow the body are trailers, and are left out. */
static int add_text(struct port_response *response, bool is_value, const char *text, size_t length)
{
    if (response->progress != RESPONSE_IN_HEAD)
        return 0;
    if (is_value != response->is_in_value)
        finish_text(response);
    response->is_in_value = is_value;
    for (size_t i = 0; i < length; i++)
        if (!head_allows_in_value(text[i]))
            return refuse(response, "a header has a control character");
    bytes_append(response->request->arena, &response->text, text, length);
    return 0;
}

static int on_name(http_parser *parser, const char *text, size_t length)
{
    return add_text(parser->data, false, text, length);
}

static int on_value(http_parser *parser, const char *text, size_t length)
{
    return add_text(parser->data, true, text, length);
}

static const char *problem_in_head(const struct port_response *response, pair_list fields)
{
    const unsigned status = response->parser.status_code;
    size_t encodings = 0;

    if (status < HTTP_STATUS_CONTINUE || status > HIGHEST_STATUS)
        return "its status is not one of HTTP's";
    if (status == HTTP_STATUS_SWITCHING_PROTOCOLS &&
        !(proxy_asks_for_websocket(response->request) && head_lists(fields, "Upgrade", "websocket")))
        return "it switches to a protocol that was not asked for";
    FOR_EACH (field, fields) {
        if (!head_is_token(field->key))
            return "a header's name is malformed";
        if (strcasecmp(field->key, "Transfer-Encoding") == 0 &&
            (++encodings > 1 || strcasecmp(field->value, "chunked") != 0 ||
             !(response->parser.flags & F_CHUNKED)))
            return "its Transfer-Encoding is not chunked";
    }
    return NULL;
}

static int pass_head_on(struct port_response *response, pair_list fields)
{
    const http_parser *parser = &response->parser;
    const bool switches = parser->status_code == HTTP_STATUS_SWITCHING_PROTOCOLS;
    struct port_head head = {parser->status_code, .length = parser->flags & F_CONTENTLENGTH
                                                                ? parser->content_length
                                                                : UNKNOWN_LENGTH};

    FOR_EACH (field, fields)
        if (!is_hop_by_hop(fields, field->key))
            LIST_PUSH(response->request->arena, head.headers, *field);
    response->progress = switches ? RESPONSE_SWITCHED : RESPONSE_IN_BODY;
    if (!response->sink.take_head(response->sink.context, &head))
        return refuse(response, "the client takes no more");
    if (switches)
        return SWITCH_PROTOCOLS;
    return head_response_has_body(response->request->method, head.status) ? READ_BODY : SKIP_BODY;
}

static int on_head_end(http_parser *parser)
{
    struct port_response *response = parser->data;

    if (response->is_in_value || response->text.count > 0)
        finish_text(response);

    const pair_list fields = response->fields;
    const char *problem = problem_in_head(response, fields);
    response->fields = (pair_list){0};
    response->is_in_value = false;
    if (problem)
        return refuse(response, problem);

    /* An interim response, such as 103, is left out, since libmicrohttpd cannot send one. */
    if (parser->status_code < HTTP_STATUS_OK && parser->status_code != HTTP_STATUS_SWITCHING_PROTOCOLS)
        return SKIP_BODY;
    return pass_head_on(response, fields);
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
    struct port_response *response = parser->data;

    return response->sink.take_body(response->sink.context, bytes, length)
               ? 0
               : refuse(response, "the client takes no more");
}

/* The library would run on into whatever follows the response, so it is paused. */
static int on_message_end(http_parser *parser)
{
    struct port_response *response = parser->data;

    if (response->progress == RESPONSE_IN_BODY)
        response->progress = RESPONSE_COMPLETE;
    if (response->progress != RESPONSE_IN_HEAD)
        http_parser_pause(parser, 1);
    return 0;
}

void port_response_begin(struct port_response *response, const struct request *request,
                         struct port_response_sink sink)
{
    *response = (struct port_response){.request = request, .sink = sink};
    http_parser_init(&response->parser, HTTP_RESPONSE);
    response->parser.data = response;
}

bool port_response_wants_more(const struct port_response *response)
{
    return response->progress != RESPONSE_COMPLETE && response->progress != RESPONSE_FAILED;
}

/* Returns how many bytes it has used. */
static size_t parse(struct port_response *response, const char *bytes, size_t length)
{
    static const http_parser_settings callbacks = {.on_header_field = on_name,
                                                   .on_header_value = on_value,
                                                   .on_headers_complete = on_head_end,
                                                   .on_body = on_body,
                                                   .on_message_complete = on_message_end};
    const size_t used = http_parser_execute(&response->parser, &callbacks, bytes, length);
    const enum http_errno result = HTTP_PARSER_ERRNO(&response->parser);

    if (port_response_wants_more(response) && result != HPE_PAUSED && (result != HPE_OK || used < length))
        (void)refuse(response, result == HPE_OK ? "it is not HTTP" : http_errno_description(result));
    return used;
}

static void take_end(struct port_response *response)
{
    if (response->progress == RESPONSE_SWITCHED)
        response->progress = RESPONSE_COMPLETE;
    else if (response->progress == RESPONSE_IN_BODY)
        (void)parse(response, "", 0);
    if (port_response_wants_more(response))
        (void)refuse(response, "the connection was closed before its end");
}

void port_response_add(struct port_response *response, struct bytes bytes)
{
    size_t used = 0;

    if (bytes.length == 0) {
        take_end(response);
        return;
    }
    if (response->progress == RESPONSE_IN_HEAD) {
        used = parse(response, bytes.data, MIN(bytes.length, MAX_RESPONSE_HEAD_BYTES - response->head_bytes));
        response->head_bytes += used;
    }
    if (response->progress == RESPONSE_IN_HEAD && response->head_bytes == MAX_RESPONSE_HEAD_BYTES)
        (void)refuse(response, "its headers are larger than 32KiB");
    if (used == bytes.length)
        return;
    if (response->progress == RESPONSE_IN_BODY)
        (void)parse(response, bytes.data + used, bytes.length - used);
    else if (response->progress == RESPONSE_SWITCHED)
        (void)on_body(&response->parser, bytes.data + used, bytes.length - used);
}
