/* Checks a workload's HTTP requests, and rewrites them for the server. */
#include "cmd/gateway/http_request.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_HEAD_BYTES = 65536, MAX_HELD_BODY_BYTES = 65536 };

static bool is_named(const struct pair *field, const char *name)
{
    return strcasecmp(field->key, name) == 0;
}

/* Returns how many fields have this name, and sets `*value` to the value of the last. */
static size_t find_field(const struct http_head *head, const char *name, const char **value)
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

/* Whether every server would agree on where this request ends and whom it is for. The parser has already
 * refused two lengths, and a length beside chunked encoding, but it tolerates what is checked here. */
static bool is_unambiguous(const struct http_head *head)
{
    const char *value = "";
    const size_t codings = find_field(head, "Transfer-Encoding", &value);
    const bool is_chunked = codings == 1 && strcasecmp(value, "chunked") == 0 && head->minor == 1;

    FOR_EACH (field, head->fields)
        if (!is_token(field->key))
            return false;
    return head->major == 1 && head->minor <= 1 && !strchr(head->target, '\t') &&
           (head->is_chunked ? is_chunked : codings == 0) &&
           find_field(head, "Content-Length", &value) == (head->has_length ? 1 : 0) &&
           find_field(head, "Host", &value) <= 1;
}

/* Whether `text`, which is "HOST" or "HOST:PORT", names the destination. */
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

/* A server prefers the host in an absolute target to the one in the Host field, so both are checked. */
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

/* Three kinds of request could reveal a credential. The reply to TRACE repeats the request. A proxy would
 * send an http:// target on unencrypted. And a server that expects no body parses a body as another request,
 * whose own body would then be the next real head, with the credential in it. */
static bool could_expose_key(const struct http_head *head)
{
    const bool expects_no_body = text_equal(head->method, "GET") || text_equal(head->method, "HEAD") ||
                                 text_equal(head->method, "OPTIONS");

    return text_equal(head->method, "TRACE") || has_scheme(head->target, "http://") ||
           (expects_no_body && head->has_body);
}

static enum network_reason judge_head(const struct http_requests *requests, const struct http_head *head)
{
    const char *host = "";

    if (!is_unambiguous(head) || (requests->credentials.count > 0 && could_expose_key(head)))
        return REASON_MALFORMED;
    find_field(head, "Host", &host);
    if (text_equal(head->method, "CONNECT") || !authority_agrees(host, strlen(host), requests->destination) ||
        !target_agrees(head->target, requests->destination))
        return REASON_OTHER_NAME;
    return REASON_NONE;
}

/* Only an upgrade to WebSocket is passed on, because other protocols, such as h2c, can name other hosts.
 * Inspection ends if the server agrees, so only a connection's first request may ask: there is no doubt which
 * response answers that one. */
static bool may_upgrade(const struct http_requests *requests, const struct http_head *head)
{
    const char *protocol = "";

    return !requests->past_first && !head->has_body && find_field(head, "Upgrade", &protocol) == 1 &&
           strcasecmp(protocol, "websocket") == 0;
}

/* Whether no other request may follow this one on the connection. With Expect, the client waits for the
 * server before it sends the body, so the head cannot be held back. And some servers read "_" in a field's
 * name as "-", and so would expect a body where the gateway sees none. */
static bool must_be_last(const struct http_head *head)
{
    const char *value = "";

    return (head->has_body && find_field(head, "Expect", &value) > 0) ||
           find_field(head, "Content_Length", &value) > 0 ||
           find_field(head, "Transfer_Encoding", &value) > 0;
}

static bool is_passed_on(const struct http_requests *requests, const struct pair *field, bool closes)
{
    return !is_named(field, "Content-Length") && !is_named(field, "Transfer-Encoding") &&
           (!is_named(field, "Upgrade") || requests->wants_websocket) &&
           (!closes || (!is_named(field, "Connection") && !is_named(field, "Keep-Alive"))) &&
           !credentials_set_header(requests->credentials, field->key);
}

static void write_head(const struct http_requests *requests, const struct http_head *head, bool closes,
                       struct evbuffer *out)
{
    evbuffer_add_printf(out, "%s %s HTTP/1.%u\r\n", head->method, head->target, head->minor);
    FOR_EACH (field, head->fields)
        if (is_passed_on(requests, field, closes))
            evbuffer_add_printf(out, "%s: %s\r\n", field->key, field->value);
    FOR_EACH (credential, requests->credentials)
        evbuffer_add_printf(out, "%s: %s\r\n", credential->header, credential->value);
    if (closes)
        evbuffer_add_printf(out, "Connection: close\r\n");
    if (requests->is_chunked)
        evbuffer_add_printf(out, "Transfer-Encoding: chunked\r\n");
    else if (head->has_length)
        evbuffer_add_printf(out, "Content-Length: %" PRIu64 "\r\n", head->content_length);
    evbuffer_add_printf(out, "\r\n");
}

static enum network_reason check_head(struct http_requests *requests, const char *text, size_t length)
{
    OWNED_ARENA arena = {0};
    struct http_head head;
    const enum network_reason reason = http_read_head(&arena, &requests->reader, text, length, &head)
                                           ? judge_head(requests, &head)
                                           : REASON_MALFORMED;

    if (reason != REASON_NONE)
        return reason;
    requests->is_last = must_be_last(&head);
    requests->wants_websocket = !requests->is_last && may_upgrade(requests, &head);
    requests->method = head.method;
    requests->is_chunked = head.is_chunked;
    requests->in_body = head.has_body;
    requests->past_first = true;
    requests->search = (struct request_line_search){0};
    write_head(requests, &head, false, requests->head);
    if (requests->in_body || requests->is_last)
        write_head(requests, &head, true, requests->closing_head);
    return REASON_NONE;
}

/* Servers disagree about how to parse a lone CR or LF, a folded line and a control character, so a head may
 * contain none of them. */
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
                                     size_t *used)
{
    for (size_t *at = &requests->searched; *at < length; ++*at) {
        if (*at >= MAX_HEAD_BYTES || !may_follow(*at > 0 ? (uint8_t)text[*at - 1] : '\n', (uint8_t)text[*at]))
            return REASON_MALFORMED;
        if (text[*at] == '\n' && (*at == 1 || text[*at - 2] == '\n')) {
            *used = *at + 1;
            *at = 0;
            return *used == strlen("\r\n") ? REASON_NONE : check_head(requests, text, *used);
        }
    }
    return REASON_NONE;
}

static void hold_body(void *context, const char *bytes, size_t length)
{
    struct http_requests *requests = context;

    requests->body_has_request |= request_line_find(&requests->search, bytes, length);
    evbuffer_add(requests->body, bytes, length);
}

static enum network_reason take_body(struct http_requests *requests, const char *bytes, size_t length,
                                     size_t *used)
{
    const enum http_progress progress =
        http_read_body(&requests->reader, bytes, length, (struct http_body_sink){hold_body, requests}, used);

    if (progress == HTTP_COMPLETE) {
        /* If the body ends in the middle of a line, the next request's bytes would complete that line. */
        requests->body_has_request |= request_line_find(&requests->search, "\n", 1);
        requests->in_body = false;
        requests->end_is_due = true;
    }
    return progress == HTTP_MALFORMED ? REASON_MALFORMED : REASON_NONE;
}

static void discard(struct evbuffer *buffer)
{
    evbuffer_drain(buffer, evbuffer_get_length(buffer));
}

static bool holds_head(const struct http_requests *requests)
{
    return evbuffer_get_length(requests->head) > 0;
}

static void release_head(struct http_requests *requests, struct evbuffer *out)
{
    requests->is_last |=
        requests->body_has_request || evbuffer_get_length(requests->body) > MAX_HELD_BODY_BYTES;
    if (requests->in_body && !requests->is_last)
        return;
    evbuffer_add_buffer(out, requests->is_last ? requests->closing_head : requests->head);
    discard(requests->head);
    discard(requests->closing_head);
    http_responses_expect(&requests->responses, text_equal(requests->method, "HEAD"), requests->is_last);
}

static void write_body(const struct http_requests *requests, struct evbuffer *out)
{
    const size_t length = evbuffer_get_length(requests->body);
    const bool framed = requests->is_chunked && length > 0;

    if (framed)
        evbuffer_add_printf(out, "%zx\r\n", length);
    evbuffer_add_buffer(out, requests->body);
    if (framed)
        evbuffer_add_printf(out, "\r\n");
    if (requests->is_chunked && requests->end_is_due)
        evbuffer_add_printf(out, "0\r\n\r\n");
}

/* A server may accept a request early and go on reading its body, so the body is dropped only after a
 * refusal. But a server that has answered may also be waiting for its next request, so from then on a body
 * that contains a request line is denied. */
static enum network_reason release_body(struct http_requests *requests, struct evbuffer *out)
{
    if (http_responses_have_refused(&requests->responses))
        discard(requests->body);
    else if (requests->body_has_request && http_responses_have_answered(&requests->responses))
        return REASON_MALFORMED;
    else if (requests->body_has_request && !requests->has_waited_for_answer)
        return REASON_NONE;
    else
        write_body(requests, out);
    requests->body_has_request = requests->end_is_due = false;
    return REASON_NONE;
}

enum network_reason http_requests_pass(struct http_requests *requests, struct evbuffer *in,
                                       struct evbuffer *out)
{
    for (;;) {
        if (holds_head(requests))
            release_head(requests, out);

        enum network_reason reason = holds_head(requests) ? REASON_NONE : release_body(requests, out);
        const enum http_wait wait = http_requests_wait(requests);
        const size_t length = evbuffer_get_length(in);
        size_t used = 0;

        if (reason != REASON_NONE || length == 0 || requests->wants_websocket || wait == WAITS_FOR_ANSWER ||
            wait == WAITS_FOR_CLOSE)
            return reason;
        reason = (requests->in_body ? take_body : take_head)(requests, (const char *)evbuffer_pullup(in, -1),
                                                             length, &used);
        if (reason != REASON_NONE || used == 0)
            return reason;
        evbuffer_drain(in, used);
    }
}

enum http_wait http_requests_wait(const struct http_requests *requests)
{
    if (holds_head(requests))
        return WAITS_FOR_BODY;
    if (requests->body_has_request)
        return WAITS_FOR_ANSWER;
    return requests->is_last && !requests->in_body ? WAITS_FOR_CLOSE : WAITS_FOR_NOTHING;
}

void http_requests_stop_waiting(struct http_requests *requests)
{
    if (holds_head(requests))
        requests->is_last = true;
    else if (requests->body_has_request)
        requests->has_waited_for_answer = true;
}

void http_requests_start(struct http_requests *requests, const struct destination *destination)
{
    *requests = (struct http_requests){.destination = destination,
                                       .head = evbuffer_new(),
                                       .closing_head = evbuffer_new(),
                                       .body = evbuffer_new()};
}

void http_requests_free(struct http_requests *requests)
{
    evbuffer_free(requests->head);
    evbuffer_free(requests->closing_head);
    evbuffer_free(requests->body);
}
