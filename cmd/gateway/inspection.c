/* Picks the check for a connection's protocol, TLS or HTTP, and runs it on the bytes that are held back. */
#include "cmd/gateway/inspection.h"

#include "base/text.h"

enum { MAX_HELD_BYTES = 65536 };

enum {
    UNDECIDED_MS = 1000, /* how long to hold bytes that could yet become TLS or HTTP */
    BODY_MS = 250,       /* how long to wait for a body to follow its head */
    ANSWER_MS = 1000,    /* how long to wait for a server to answer without the body */
};

void inspection_start(struct inspection *inspection, const struct destination *destination,
                      enum inspection_stage stage)
{
    *inspection = (struct inspection){.stage = stage, .destination = destination, .held = evbuffer_new()};
    http_requests_start(&inspection->requests, destination);
}

void inspection_free(struct inspection *inspection)
{
    if (!inspection->held)
        return;
    evbuffer_free(inspection->held);
    http_requests_free(&inspection->requests);
    inspection->held = NULL;
}

static enum network_reason inspect_first_bytes(struct inspection *inspection, struct evbuffer *out)
{
    const size_t length = evbuffer_get_length(inspection->held);

    if (length == 0)
        return REASON_NONE;

    const uint8_t *fresh = evbuffer_pullup(inspection->held, -1) + inspection->sniffed;
    const enum protocol protocol = sniff(&inspection->sniffer, fresh, length - inspection->sniffed);
    inspection->sniffed = length;
    if (protocol == PROTOCOL_OTHER) {
        inspection->stage = INSPECTION_OVER;
    } else if (protocol != PROTOCOL_UNDECIDED) {
        inspection->stage = protocol == PROTOCOL_TLS ? INSPECT_HELLO : INSPECT_REQUESTS;
        return inspection->has_passed_undecided ? REASON_MALFORMED : REASON_NONE;
    } else if (inspection->is_impatient || length > MAX_HELD_BYTES) {
        evbuffer_add_buffer(out, inspection->held);
        inspection->sniffed = 0;
        inspection->is_impatient = inspection->has_passed_undecided = true;
    }
    return REASON_NONE;
}

static enum network_reason inspect_hello(struct inspection *inspection, enum inspection_stage next,
                                         struct evbuffer *out)
{
    const size_t length = evbuffer_get_length(inspection->held);
    struct hello hello;
    const enum hello_state state = hello_parse(evbuffer_pullup(inspection->held, -1), length, &hello);

    if (state != HELLO_COMPLETE)
        return state == HELLO_MALFORMED || length > MAX_HELD_BYTES ? REASON_MALFORMED : REASON_NONE;
    if (!text_equal(hello.name.text, inspection->destination->host.text))
        return REASON_OTHER_NAME;
    evbuffer_remove_buffer(inspection->held, out, hello.length);
    inspection->stage = next;
    return REASON_NONE;
}

/* After a HelloRetryRequest the client sends a second hello, which could name another host. Before that hello
 * may come a ChangeCipherSpec, an alert, or early data that the server will skip. */
static enum network_reason inspect_second_hello(struct inspection *inspection, struct evbuffer *out)
{
    for (size_t length; (length = evbuffer_get_length(inspection->held)) > 0;) {
        const uint8_t *bytes = evbuffer_pullup(inspection->held, -1);
        const size_t record = record_length(bytes, length);

        if (bytes[0] != RECORD_CHANGE_CIPHER && bytes[0] != RECORD_ALERT && bytes[0] != RECORD_DATA)
            return inspect_hello(inspection, INSPECTION_OVER, out);
        if (record == 0 || record > length)
            break;
        evbuffer_remove_buffer(inspection->held, out, record);
    }
    return REASON_NONE;
}

static enum network_reason run_stage(struct inspection *inspection, struct evbuffer *out)
{
    struct http_requests *requests = &inspection->requests;
    enum network_reason reason = REASON_NONE;

    switch (inspection->stage) {
    case INSPECT_FIRST_BYTES:
        return inspect_first_bytes(inspection, out);
    case INSPECT_HELLO:
        return inspect_hello(inspection, AWAIT_SERVER_HELLO, out);
    case AWAIT_SERVER_HELLO:
        if (inspection->reply_length == sizeof inspection->reply)
            inspection->stage =
                server_asks_for_retry(inspection->reply) ? INSPECT_SECOND_HELLO : INSPECTION_OVER;
        break;
    case INSPECT_SECOND_HELLO:
        return inspect_second_hello(inspection, out);
    case INSPECT_REQUESTS:
        reason = http_requests_pass(requests, inspection->held, out);
        if (requests->wants_websocket)
            inspection->stage = AWAIT_UPGRADE;
        break;
    case AWAIT_UPGRADE:
        if (!http_responses_have_answered(&requests->responses))
            break;
        requests->wants_websocket = false;
        inspection->stage =
            requests->responses.status == STATUS_SWITCHING_PROTOCOLS ? INSPECTION_OVER : INSPECT_REQUESTS;
        break;
    case INSPECTION_OVER:
        evbuffer_add_buffer(out, inspection->held);
        break;
    }
    return reason;
}

enum network_reason inspection_run(struct inspection *inspection, struct evbuffer *out)
{
    for (;;) {
        const enum inspection_stage before = inspection->stage;
        const enum network_reason reason = run_stage(inspection, out);

        if (reason != REASON_NONE || inspection->stage == before)
            return reason;
    }
}

size_t inspection_held_bytes(const struct inspection *inspection)
{
    return evbuffer_get_length(inspection->held) + evbuffer_get_length(inspection->requests.head) +
           evbuffer_get_length(inspection->requests.body);
}

int inspection_patience_ms(const struct inspection *inspection)
{
    const enum http_wait wait = http_requests_wait(&inspection->requests);

    if (inspection->stage == INSPECT_FIRST_BYTES)
        return evbuffer_get_length(inspection->held) > 0 ? UNDECIDED_MS : 0;
    return wait == WAITS_FOR_BODY ? BODY_MS : (wait == WAITS_FOR_ANSWER ? ANSWER_MS : 0);
}

void inspection_stop_waiting(struct inspection *inspection)
{
    inspection->is_impatient = true;
    http_requests_stop_waiting(&inspection->requests);
}

static bool is_http(const struct inspection *inspection)
{
    return inspection->stage == INSPECT_REQUESTS || inspection->stage == AWAIT_UPGRADE;
}

bool inspection_listens(const struct inspection *inspection, size_t length)
{
    const struct http_responses *responses = &inspection->requests.responses;

    if (is_http(inspection))
        return responses->stage != RESPONSES_UNREAD && responses->body_left <= length;
    return inspection->stage != INSPECTION_OVER && inspection->reply_length < sizeof inspection->reply;
}

void inspection_hear(struct inspection *inspection, struct evbuffer *said)
{
    const ssize_t copied = evbuffer_copyout(said, inspection->reply + inspection->reply_length,
                                            sizeof inspection->reply - inspection->reply_length);

    if (copied > 0)
        inspection->reply_length += (size_t)copied;
    if (is_http(inspection) || inspection->stage == INSPECT_FIRST_BYTES)
        http_responses_pass(&inspection->requests.responses, said);
}

void inspection_skip(struct inspection *inspection, size_t length)
{
    http_responses_skip(&inspection->requests.responses, length);
}

/* After the connection's last request, the workload's socket is still read until more bytes come, so that the
 * gateway notices if the workload closes it. */
bool inspection_awaits_server(const struct inspection *inspection)
{
    const enum http_wait wait = http_requests_wait(&inspection->requests);

    return inspection->stage == AWAIT_SERVER_HELLO || inspection->stage == AWAIT_UPGRADE ||
           wait == WAITS_FOR_ANSWER || (wait == WAITS_FOR_CLOSE && evbuffer_get_length(inspection->held) > 0);
}

bool inspection_has_passed_no_content(const struct inspection *inspection)
{
    const struct http_requests *requests = &inspection->requests;

    return inspection->stage == AWAIT_SERVER_HELLO ||
           (requests->past_first && !requests->is_last &&
            (text_equal(requests->method, "GET") || text_equal(requests->method, "HEAD")));
}

bool inspection_has_heard_all(const struct inspection *inspection)
{
    return inspection->requests.responses.stage == RESPONSES_OVER;
}
