#include "cmd/gateway/http_request.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_HEAD_BYTES = 65536 };

struct field {
    const char *name, *value;
};

struct head {
    struct arena *arena;
    const http_parser *parser;
    const char *target;
    LIST(struct field) fields;
    bool is_complete, ends_request;
};

/* The parser is given a head in one piece, so each of these gets the whole of its text. */
static int on_target(http_parser *parser, const char *text, size_t length)
{
    struct head *head = parser->data;

    head->target = arena_strndup(head->arena, text, length);
    return 0;
}

static int on_field_name(http_parser *parser, const char *text, size_t length)
{
    struct head *head = parser->data;

    LIST_PUSH(head->arena, head->fields, (struct field){arena_strndup(head->arena, text, length), ""});
    return 0;
}

static int on_field_value(http_parser *parser, const char *text, size_t length)
{
    struct head *head = parser->data;

    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        length--;
    if (head->fields.count == 0)
        return -1;
    head->fields.items[head->fields.count - 1].value = arena_strndup(head->arena, text, length);
    return 0;
}

static int on_head_end(http_parser *parser)
{
    ((struct head *)parser->data)->is_complete = true;
    return 0;
}

static int on_end_without_body(http_parser *parser)
{
    ((struct head *)parser->data)->ends_request = true;
    return 0;
}

static bool parse_head(http_parser *parser, const char *text, size_t length, struct head *head)
{
    static const http_parser_settings callbacks = {.on_url = on_target,
                                                   .on_header_field = on_field_name,
                                                   .on_header_value = on_field_value,
                                                   .on_headers_complete = on_head_end,
                                                   .on_message_complete = on_end_without_body};

    http_parser_init(parser, HTTP_REQUEST);
    parser->data = head;

    const size_t used = http_parser_execute(parser, &callbacks, text, length);
    parser->data = NULL;
    return used == length && HTTP_PARSER_ERRNO(parser) == HPE_OK && head->is_complete && head->target;
}

static bool is_named(const struct field *field, const char *name)
{
    return strcasecmp(field->name, name) == 0;
}

/* How many fields have this name. `value` becomes that of the last. */
static size_t find_field(const struct head *head, const char *name, const char **value)
{
    size_t count = 0;

    FOR_EACH (field, head->fields) {
        if (is_named(field, name)) {
            *value = field->value;
            count++;
        }
    }
    return count;
}

static bool is_token(const char *text)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~";

    return *text && !text[strspn(text, allowed)];
}

/* The parser has refused two lengths, and a length beside chunks. It is laxer than this about the rest. */
static bool reads_one_way(const struct head *head)
{
    const http_parser *parser = head->parser;
    const char *value = "";
    const size_t codings = find_field(head, "Transfer-Encoding", &value);
    const bool is_chunked = codings == 1 && strcasecmp(value, "chunked") == 0 && parser->http_minor == 1;

    FOR_EACH (field, head->fields)
        if (!is_token(field->name))
            return false;
    return parser->http_major == 1 && parser->http_minor <= 1 && !strchr(head->target, '\t') &&
           (parser->flags & F_CHUNKED ? is_chunked : codings == 0) &&
           find_field(head, "Content-Length", &value) == (parser->flags & F_CONTENTLENGTH ? 1 : 0) &&
           find_field(head, "Host", &value) <= 1;
}

/* "HOST" or "HOST:PORT". */
static bool authority_agrees(const char *text, size_t length, const struct destination *destination)
{
    const char *colon = memchr(text, ':', length);
    const size_t host_length = colon ? (size_t)(colon - text) : length;
    struct host_name name;
    char port[8];

    text_format(port, sizeof port, ":%u", destination->port);
    if (colon && (length - host_length != strlen(port) || strncmp(colon, port, strlen(port)) != 0))
        return false;
    return host_name_parse(text, host_length, &name) && text_equal(name.text, destination->host.text);
}

static bool has_scheme(const char *target, const char *scheme)
{
    return strncasecmp(target, scheme, strlen(scheme)) == 0;
}

/* A server prefers the host in an absolute target to the one in Host. */
static bool target_agrees(const char *target, const struct destination *destination)
{
    static const char *const schemes[] = {"http://", "https://"};

    FOR_EACH_IN_ARRAY (scheme, schemes) {
        const size_t skipped = strlen(*scheme);

        if (has_scheme(target, *scheme))
            return authority_agrees(target + skipped, strcspn(target + skipped, "/?"), destination);
    }
    return target[0] == '/' || text_equal(target, "*");
}

/* The reply to TRACE is the request. A proxy would send an http:// target on in the clear. And a server that
 * expects no body reads one as the start of a request, whose own body is then the next head, key and all. */
static bool could_expose_key(const struct head *head)
{
    const unsigned method = head->parser->method;
    const bool expects_no_body = method == HTTP_GET || method == HTTP_HEAD || method == HTTP_OPTIONS;

    return method == HTTP_TRACE || has_scheme(head->target, "http://") ||
           (expects_no_body && !head->ends_request);
}

static enum network_reason judge_head(const struct http_requests *requests, const struct head *head)
{
    const char *host = "";

    if (!reads_one_way(head) || (requests->credentials.count > 0 && could_expose_key(head)))
        return REASON_MALFORMED;
    find_field(head, "Host", &host);
    if (head->parser->method == HTTP_CONNECT ||
        !authority_agrees(host, strlen(host), requests->destination) ||
        !target_agrees(head->target, requests->destination))
        return REASON_OTHER_NAME;
    return REASON_NONE;
}

/* Other protocols, such as h2c, name hosts of their own. And only of a connection's first request is it
 * known, without parsing responses, where the reply starts. */
static bool may_upgrade(const struct http_requests *requests, const struct head *head)
{
    const char *protocol = "";

    return !requests->past_first && head->ends_request && find_field(head, "Upgrade", &protocol) == 1 &&
           strcasecmp(protocol, "websocket") == 0;
}

static bool is_passed_on(const struct http_requests *requests, const struct field *field)
{
    return !is_named(field, "Content-Length") && !is_named(field, "Transfer-Encoding") &&
           (!is_named(field, "Upgrade") || requests->wants_websocket) &&
           !credentials_set_header(requests->credentials, field->name);
}

static void write_head(const struct http_requests *requests, const struct head *head, struct evbuffer *out)
{
    const http_parser *parser = head->parser;

    evbuffer_add_printf(out, "%s %s HTTP/1.%d\r\n", http_method_str(parser->method), head->target,
                        parser->http_minor);
    FOR_EACH (field, head->fields)
        if (is_passed_on(requests, field))
            evbuffer_add_printf(out, "%s: %s\r\n", field->name, field->value);
    FOR_EACH (credential, requests->credentials)
        evbuffer_add_printf(out, "%s: %s\r\n", credential->header, credential->value);
    if (requests->is_chunked)
        evbuffer_add_printf(out, "Transfer-Encoding: chunked\r\n");
    else if (parser->flags & F_CONTENTLENGTH)
        evbuffer_add_printf(out, "Content-Length: %" PRIu64 "\r\n", parser->content_length);
    evbuffer_add_printf(out, "\r\n");
}

static enum network_reason pass_head(struct http_requests *requests, const char *text, size_t length,
                                     struct evbuffer *out)
{
    OWNED_ARENA arena = {0};
    struct head head = {.arena = &arena, .parser = &requests->parser};
    const enum network_reason reason =
        parse_head(&requests->parser, text, length, &head) ? judge_head(requests, &head) : REASON_MALFORMED;

    if (reason != REASON_NONE)
        return reason;
    requests->wants_websocket = may_upgrade(requests, &head);
    requests->is_chunked = requests->parser.flags & F_CHUNKED;
    requests->in_body = !head.ends_request;
    requests->past_first = true;
    write_head(requests, &head, out);
    return REASON_NONE;
}

/* Servers disagree about a lone CR or LF, a folded line and a control character, so a head may have none. */
static bool may_follow(uint8_t previous, uint8_t byte)
{
    if (previous == '\r' || byte == '\n')
        return previous == '\r' && byte == '\n';
    if (byte == ' ' || byte == '\t')
        return previous != '\n';
    return byte == '\r' || (byte > ' ' && byte != 0x7f);
}

/* `*used` stays 0 while the head is incomplete. */
static enum network_reason take_head(struct http_requests *requests, const char *text, size_t length,
                                     size_t *used, struct evbuffer *out)
{
    for (size_t *at = &requests->searched; *at < length; ++*at) {
        if (*at >= MOST_HEAD_BYTES ||
            !may_follow(*at > 0 ? (uint8_t)text[*at - 1] : '\n', (uint8_t)text[*at]))
            return REASON_MALFORMED;
        if (text[*at] == '\n' && (*at == 1 || text[*at - 2] == '\n')) {
            *used = *at + 1;
            *at = 0;
            return *used == strlen("\r\n") ? REASON_NONE : pass_head(requests, text, *used, out);
        }
    }
    return REASON_NONE;
}

struct body {
    struct http_requests *requests;
    struct evbuffer *out;
};

/* Each piece becomes a chunk as soon as it comes. Chunk extensions and trailers are left behind. */
static int on_body(http_parser *parser, const char *bytes, size_t length)
{
    const struct body *body = parser->data;
    const bool framed = body->requests->is_chunked && length > 0;

    if (framed)
        evbuffer_add_printf(body->out, "%zx\r\n", length);
    evbuffer_add(body->out, bytes, length);
    if (framed)
        evbuffer_add_printf(body->out, "\r\n");
    return 0;
}

static int on_body_end(http_parser *parser)
{
    const struct body *body = parser->data;

    if (body->requests->is_chunked)
        evbuffer_add_printf(body->out, "0\r\n\r\n");
    body->requests->in_body = false;
    http_parser_pause(parser, 1);
    return 0;
}

static enum network_reason take_body(struct http_requests *requests, const char *bytes, size_t length,
                                     size_t *used, struct evbuffer *out)
{
    static const http_parser_settings callbacks = {.on_body = on_body, .on_message_complete = on_body_end};
    struct body body = {requests, out};
    http_parser *parser = &requests->parser;

    parser->data = &body;
    *used = http_parser_execute(parser, &callbacks, bytes, length);
    parser->data = NULL;
    return HTTP_PARSER_ERRNO(parser) == (requests->in_body ? HPE_OK : HPE_PAUSED) ? REASON_NONE
                                                                                  : REASON_MALFORMED;
}

enum network_reason http_requests_pass(struct http_requests *requests, struct evbuffer *in,
                                       struct evbuffer *out)
{
    while (evbuffer_get_length(in) > 0 && !requests->wants_websocket) {
        const char *bytes = (const char *)evbuffer_pullup(in, -1);
        size_t used = 0;
        const enum network_reason reason =
            (requests->in_body ? take_body : take_head)(requests, bytes, evbuffer_get_length(in), &used, out);

        if (reason != REASON_NONE || used == 0)
            return reason;
        evbuffer_drain(in, used);
    }
    return REASON_NONE;
}
