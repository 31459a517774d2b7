/* Finds where each of a server's HTTP responses ends. */
#include "cmd/gateway/http_response.h"

#include <string.h>
#include <sys/param.h>

/* `heads` has one bit for each request that awaits its response. */
enum { MAX_DUE = 64 };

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
    return status >= STATUS_FIRST_FINAL;
}

static void end_response(struct http_responses *responses)
{
    if (is_final(responses->reader.status)) {
        responses->due--;
        responses->heads >>= 1;
    }
    responses->stage = responses->due == 0 && responses->last_is_due ? RESPONSES_OVER : BETWEEN_RESPONSES;
}

/* A body of known length is counted here rather than parsed, so that most of it can be spliced unread. */
static size_t parse(struct http_responses *responses, const char *bytes, size_t length)
{
    size_t used = 0;
    const enum http_progress progress = http_read_response(
        &responses->reader, bytes, length, responses->heads & 1, &responses->body_left, &used);

    if (progress == HTTP_COMPLETE && responses->body_left > 0)
        responses->stage = IN_COUNTED_BODY;
    else if (progress == HTTP_COMPLETE)
        end_response(responses);
    else if (progress == HTTP_MALFORMED)
        responses->stage = RESPONSES_UNREAD;
    return used;
}

/* Adds "Connection: close" to the last response. Not every server repeats it from the request, and a client
 * that was not told would send its next request into a connection that is closing. */
static void end_status_line(struct http_responses *responses, struct evbuffer *out)
{
    const unsigned status = responses->reader.status;

    responses->stage = status == STATUS_SWITCHING_PROTOCOLS ? RESPONSES_UNREAD : IN_RESPONSE;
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
        http_start_response(&responses->reader);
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
    return responses->stage == RESPONSES_OVER && responses->status >= STATUS_FIRST_UNSUCCESSFUL;
}
