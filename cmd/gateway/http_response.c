#include "cmd/gateway/http_response.h"

#include <string.h>
#include <sys/param.h>

/* There is a bit in `heads` for each. The other is what the parser's callback returns to skip a body. */
enum { MAX_DUE = 64, SKIP_BODY = 1 };

void http_responses_expect(struct http_responses *responses, bool is_head, bool is_last)
{
    responses->status = 0;
    responses->last_is_due = is_last;
    if (responses->due == MAX_DUE)
        responses->stage = RESPONSES_UNREAD;
    else
        responses->heads |= (uint64_t)is_head << responses->due++;
}

static bool is_final(unsigned status)
{
    return status >= HTTP_STATUS_OK;
}

static void end_response(struct http_responses *responses)
{
    if (is_final(responses->parser.status_code)) {
        responses->due--;
        responses->heads >>= 1;
    }
    responses->stage = responses->due == 0 && responses->last_is_due ? RESPONSES_OVER : BETWEEN_RESPONSES;
}

/* A body of known length is counted here and not by the parser, so that most of it can pass unseen. */
static int on_head_end(http_parser *parser)
{
    struct http_responses *responses = parser->data;
    const unsigned status = parser->status_code;

    if (!is_final(status) || status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED ||
        (responses->heads & 1))
        return SKIP_BODY;
    if (!(parser->flags & F_CONTENTLENGTH) || parser->uses_transfer_encoding)
        return 0;
    responses->body_left = parser->content_length;
    return SKIP_BODY;
}

static int on_parsed(http_parser *parser)
{
    http_parser_pause(parser, 1);
    return 0;
}

static size_t parse(struct http_responses *responses, const char *bytes, size_t length)
{
    static const http_parser_settings callbacks = {.on_headers_complete = on_head_end,
                                                   .on_message_complete = on_parsed};
    http_parser *parser = &responses->parser;

    parser->data = responses;

    const size_t used = http_parser_execute(parser, &callbacks, bytes, length);
    if (HTTP_PARSER_ERRNO(parser) == HPE_PAUSED && responses->body_left > 0)
        responses->stage = IN_COUNTED_BODY;
    else if (HTTP_PARSER_ERRNO(parser) == HPE_PAUSED)
        end_response(responses);
    else if (HTTP_PARSER_ERRNO(parser) != HPE_OK)
        responses->stage = RESPONSES_UNREAD;
    return used;
}

/* Not every server repeats a request's "Connection: close", and a client that was not told would send its
 * next request into a connection that is closing. */
static void end_status_line(struct http_responses *responses, struct evbuffer *out)
{
    const unsigned status = responses->parser.status_code;

    responses->stage = status == HTTP_STATUS_SWITCHING_PROTOCOLS ? RESPONSES_UNREAD : IN_RESPONSE;
    if (responses->due > 1)
        return;
    responses->status = status;
    if (responses->last_is_due && is_final(status))
        evbuffer_add_printf(out, "Connection: close\r\n");
}

/* Returns how many bytes it has dealt with, which is none if only the stage has changed. */
static size_t take(struct http_responses *responses, const char *bytes, size_t length, struct evbuffer *out)
{
    const char *line_end = responses->stage == IN_STATUS_LINE ? memchr(bytes, '\n', length) : NULL;
    size_t used = length;

    switch (responses->stage) {
    case BETWEEN_RESPONSES:
        used = *bytes == '\r' || *bytes == '\n';
        if (used == 0)
            responses->stage = responses->due > 0 ? IN_STATUS_LINE : RESPONSES_UNREAD;
        http_parser_init(&responses->parser, HTTP_RESPONSE);
        break;
    case IN_STATUS_LINE:
    case IN_RESPONSE:
        used = parse(responses, bytes, line_end ? (size_t)(line_end + 1 - bytes) : length);
        break;
    case IN_COUNTED_BODY:
        used = MIN(length, responses->body_left);
        responses->body_left -= used;
        if (responses->body_left == 0)
            end_response(responses);
        break;
    case RESPONSES_OVER:
        return length;
    case RESPONSES_UNREAD:
        break;
    }
    evbuffer_add(out, bytes, used);
    if (line_end && responses->stage == IN_STATUS_LINE)
        end_status_line(responses, out);
    return used;
}

void http_responses_pass(struct http_responses *responses, struct evbuffer *said)
{
    const size_t length = evbuffer_get_length(said);
    const char *bytes = (const char *)evbuffer_pullup(said, -1);
    struct evbuffer *out = evbuffer_new();

    for (size_t at = 0; at < length;)
        at += take(responses, bytes + at, length - at, out);
    evbuffer_drain(said, length);
    evbuffer_add_buffer(said, out);
    evbuffer_free(out);
}

void http_responses_skip(struct http_responses *responses, size_t length)
{
    if (responses->stage == IN_COUNTED_BODY)
        responses->body_left -= length;
}

bool http_responses_have_answered(const struct http_responses *responses)
{
    return is_final(responses->status) || responses->stage == RESPONSES_UNREAD;
}

bool http_responses_have_refused(const struct http_responses *responses)
{
    return responses->stage == RESPONSES_OVER && responses->status >= HTTP_STATUS_MULTIPLE_CHOICES;
}
