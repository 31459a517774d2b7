#include "cmd/api/e2b/rpc.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"
#include "base/parts.h"
#include "cmd/api/tenants.h"
#include "libcontainer-c/protocol/link.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#define STREAM_TYPE "application/connect+json"
#define TOO_LARGE "a message may be at most 4MiB of JSON"

/* Connect allows ten digits in a timeout. The interval is E2B's own default. */
#define MAX_HEADER_NUMBER UINT64_C(9999999999)
enum { DEFAULT_KEEPALIVE_SECONDS = 90 };

static const struct {
    const char *name;
    unsigned status;
} codes[] = {
    [RPC_INVALID_ARGUMENT] = {"invalid_argument", 400},
    [RPC_UNAUTHENTICATED] = {"unauthenticated", 401},
    [RPC_PERMISSION_DENIED] = {"permission_denied", 403},
    [RPC_NOT_FOUND] = {"not_found", 404},
    [RPC_ALREADY_EXISTS] = {"already_exists", 409},
    [RPC_FAILED_PRECONDITION] = {"failed_precondition", 400},
    [RPC_RESOURCE_EXHAUSTED] = {"resource_exhausted", 429},
    [RPC_DEADLINE_EXCEEDED] = {"deadline_exceeded", 504},
    [RPC_UNIMPLEMENTED] = {"unimplemented", 501},
    [RPC_UNAVAILABLE] = {"unavailable", 503},
    [RPC_INTERNAL] = {"internal", 500},
};

static bool send_frames(struct rpc *rpc, struct bytes frames)
{
    const bool is_first = !rpc->has_begun;

    rpc->has_begun = true;
    rpc->keepalive_due_ms = clock_now_ms() + rpc->keepalive_interval_ms;
    return (!is_first || stream_begin(rpc->request, 200, STREAM_TYPE, UNKNOWN_LENGTH)) &&
           stream_write(rpc->request, frames.data, frames.length);
}

/* `message` may be empty. It goes out in one write with the last frame, so that the client wakes only once.
 */
static void end_stream(struct rpc *rpc, struct bytes message, struct bytes last)
{
    struct arena *arena = rpc->request->arena;
    const struct bytes frames[] = {rpc_frame_pack(arena, RPC_FRAME_PLAIN, message),
                                   rpc_frame_pack(arena, RPC_FRAME_LAST, last)};
    byte_list both = {0};

    for (size_t i = message.length > 0 ? 0 : 1; i < COUNT_OF(frames); i++)
        bytes_append(arena, &both, frames[i].data, frames[i].length);
    if (send_frames(rpc, (struct bytes){both.items, both.count}))
        stream_end(rpc->request);
}

bool rpc_send(struct rpc *rpc, struct bytes json)
{
    OWNED_ARENA arena = {0};

    if (!rpc->has_begun)
        request_make_endless(rpc->request);
    return send_frames(rpc, rpc_frame_pack(&arena, RPC_FRAME_PLAIN, json));
}

void rpc_reply(struct rpc *rpc, struct json_writer *writer)
{
    const struct bytes json = writer ? json_end(writer) : part_of_text("{}");

    if (rpc->streams)
        end_stream(rpc, json, part_of_text("{}"));
    else
        respond(rpc->request, 200, JSON_TYPE, json);
}

static struct bytes format_error(struct arena *arena, struct envd_failure failure, bool is_last_frame)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    if (is_last_frame)
        json_open_object(writer, "error");
    json_put_string(writer, "code", codes[failure.code].name);
    json_put_string(writer, "message", failure.message);
    if (is_last_frame)
        json_close_object(writer);
    json_close_object(writer);
    return json_end(writer);
}

/* Fails with an HTTP status even if the call is a stream. An SDK shows the message only of a stream's last
 * frame, so this is for mistakes that no SDK makes. */
static bool refuse(struct rpc *rpc, unsigned status, enum rpc_code code, const char *message)
{
    const struct envd_failure failure = {status, code, message};

    respond(rpc->request, status, JSON_TYPE, format_error(rpc->request->arena, failure, false));
    return false;
}

static bool fail_with(struct rpc *rpc, struct envd_failure failure)
{
    /* At E2B it is a proxy that says that the sandbox is gone, and it knows nothing of Connect. */
    if (failure.code == RPC_UNAVAILABLE && !rpc->has_begun)
        envd_respond_failure(rpc->request, failure);
    else if (rpc->streams && rpc->is_open)
        end_stream(rpc, part_of_text(""), format_error(rpc->request->arena, failure, true));
    else
        refuse(rpc, failure.status, failure.code, failure.message);
    return false;
}

bool rpc_fail(struct rpc *rpc, enum rpc_code code, const char *format, ...)
{
    char message[2 * sizeof(struct error)];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return fail_with(rpc, (struct envd_failure){codes[code].status, code, message});
}

bool rpc_fail_with_end(struct rpc *rpc, const struct session_end *end)
{
    return fail_with(rpc, envd_failure_of(rpc->request->arena, end));
}

static bool check_codec(struct rpc *rpc)
{
    const char *wanted = rpc->streams ? STREAM_TYPE : JSON_TYPE;
    const char *encoding_headers[] = {"Content-Encoding", "Connect-Content-Encoding"};
    const char *type = request_header(rpc->request, "Content-Type");

    if (!type || strcspn(type, "; ") != strlen(wanted) || strncasecmp(type, wanted, strlen(wanted)) != 0)
        return refuse(rpc, 415, RPC_UNIMPLEMENTED,
                      arena_format(rpc->request->arena, "Content-Type \"%.80s\" is not supported: send %s",
                                   type ? type : "", wanted));
    FOR_EACH_IN_ARRAY (name, encoding_headers) {
        const char *encoding = request_header(rpc->request, *name);

        if (encoding && strcasecmp(encoding, "identity") != 0)
            return refuse(rpc, 415, RPC_UNIMPLEMENTED,
                          arena_format(rpc->request->arena, "%s \"%.80s\" is not supported: send identity",
                                       *name, encoding));
    }
    return true;
}

/* Leaves `value` alone if the header is absent. */
static bool read_number_header(struct rpc *rpc, const char *name, uint64_t *value)
{
    const char *text = request_header(rpc->request, name);

    return !text || (number_parse_u64(text, value) && *value > 0 && *value <= MAX_HEADER_NUMBER) ||
           rpc_fail(rpc, RPC_INVALID_ARGUMENT, "%s must be a whole number from 1 to %" PRIu64, name,
                    MAX_HEADER_NUMBER);
}

static bool read_times(struct rpc *rpc)
{
    uint64_t keepalive_seconds = DEFAULT_KEEPALIVE_SECONDS;

    if (!read_number_header(rpc, "Connect-Timeout-Ms", &rpc->timeout_ms) ||
        !read_number_header(rpc, "Keepalive-Ping-Interval", &keepalive_seconds))
        return false;
    rpc->deadline_ms = rpc->timeout_ms > 0 ? clock_now_ms() + (int64_t)rpc->timeout_ms : NEVER;
    rpc->keepalive_interval_ms = (int64_t)keepalive_seconds * 1000;
    return true;
}

/* The header is no credential: it only chooses a user. Another scheme is meant for some proxy on the way. */
static bool read_user(struct rpc *rpc)
{
    static const char scheme[] = "Basic ";
    const char *header = request_header(rpc->request, "Authorization");
    struct bytes decoded;

    rpc->user = DEFAULT_USER;
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return true;

    const bool is_base64 = rpc_decode_base64(rpc->request->arena, header + strlen(scheme), &decoded);
    const size_t length = is_base64 ? strcspn(decoded.data, ":") : 0;

    /* To the warden, an empty name would mean root. */
    if (length == 0 || decoded.data[length] != ':')
        return rpc_fail(rpc, RPC_UNAUTHENTICATED, "Authorization must be Basic and the base64 of \"USER:\"");
    rpc->user = arena_strndup(rpc->request->arena, decoded.data, length);
    return true;
}

static void release_all_but(struct rpc *rpc, size_t kept_bytes)
{
    if (rpc->held_bytes > kept_bytes)
        tenant_release(rpc->request->tenant, rpc->held_bytes - kept_bytes);
    rpc->held_bytes = kept_bytes;
}

void rpc_close(struct rpc *rpc)
{
    release_all_but(rpc, 0);
    if (rpc->is_open)
        fd_close(&rpc->warden);
}

bool rpc_reconnect(struct rpc *rpc)
{
    struct envd_failure failure;

    rpc_close(rpc);
    rpc->warden = envd_open(rpc->request, &failure);
    if (rpc->warden < 0)
        return fail_with(rpc, failure);
    rpc->is_open = true;
    return true;
}

bool rpc_open(struct rpc *rpc)
{
    return check_codec(rpc) && read_times(rpc) && read_user(rpc) && rpc_reconnect(rpc);
}

static bool parse(struct rpc *rpc, struct arena *arena, struct bytes text, const struct schema *schema,
                  void *out)
{
    const bool takes_turn = text.length > MAX_BYTES_PARSED_AT_ONCE;
    struct error err;

    if (takes_turn)
        tenant_take_turn(rpc->request->tenant);
    const enum rpc_parsed parsed = rpc_parse(arena, text, schema, out, &err);
    if (takes_turn)
        tenant_end_turn(rpc->request->tenant);

    if (parsed == MESSAGE_NOT_JSON)
        return refuse(rpc, 400, RPC_INVALID_ARGUMENT, err.message);
    return parsed == MESSAGE_ACCEPTED || rpc_fail(rpc, RPC_INVALID_ARGUMENT, "%s", err.message);
}

/* Refuses a frame that is not whole, although there are no more bytes to wait for. */
static bool refuse_frame(struct rpc *rpc, enum rpc_frame_result result)
{
    if (result == RPC_FRAME_TOO_LARGE)
        return refuse(rpc, 413, RPC_INVALID_ARGUMENT, TOO_LARGE);
    return refuse(rpc, 400, RPC_INVALID_ARGUMENT,
                  result == RPC_FRAME_BAD_FLAGS ? "a frame's flags must be 0: compression is not supported"
                                                : "the request ends before its frame does");
}

/* An SDK's user can cause this, so it is said in a form that the SDK shows. */
static bool check_length(struct rpc *rpc, size_t max_bytes)
{
    const char *text = request_header(rpc->request, "Content-Length");
    uint64_t length = 0;

    return !text || !number_parse_u64(text, &length) || length <= max_bytes ||
           refuse(rpc, 413, RPC_INVALID_ARGUMENT, TOO_LARGE);
}

bool rpc_accept(struct rpc *rpc, const struct schema *schema, void *out)
{
    const size_t max_bytes = MAX_RPC_MESSAGE_BYTES + (rpc->streams ? RPC_FRAME_HEADER_BYTES : 0);
    struct arena *arena = rpc->request->arena;
    struct bytes body, message;

    if (!rpc_open(rpc) || !check_length(rpc, max_bytes) || !request_read_all(rpc->request, max_bytes, &body))
        return false;
    if (!rpc->streams)
        return parse(rpc, arena, body, schema, out);

    const enum rpc_frame_result result = rpc_frame_take(arena, &rpc->reader, &body, &message);
    if (result != RPC_FRAME_WHOLE)
        return refuse_frame(rpc, result);
    if (body.length > 0)
        return refuse(rpc, 400, RPC_INVALID_ARGUMENT, "this call takes exactly one frame");
    return parse(rpc, arena, message, schema, out);
}

bool rpc_read_next(struct rpc *rpc, struct arena *arena, const struct schema *schema, void *out,
                   bool *has_ended)
{
    enum rpc_frame_result result = RPC_FRAME_PARTIAL;
    struct bytes message;

    release_all_but(rpc, rpc->unread.length);
    *has_ended = false;
    while (!*has_ended &&
           (result = rpc_frame_take(arena, &rpc->reader, &rpc->unread, &message)) == RPC_FRAME_PARTIAL) {
        if (!request_read(rpc->request, &rpc->unread))
            return false;
        if (!tenant_hold(rpc->request->tenant, rpc->unread.length))
            return rpc_fail(rpc, RPC_RESOURCE_EXHAUSTED, TOO_MUCH_HELD);
        rpc->held_bytes += rpc->unread.length;
        *has_ended = rpc->unread.length == 0;
    }
    if (result == RPC_FRAME_WHOLE)
        return parse(rpc, arena, message, schema, out);
    return rpc->reader.header_length == 0 || refuse_frame(rpc, result);
}

bool rpc_ask(struct rpc *rpc, const struct session_request *question)
{
    struct error err;

    return session_ask(rpc->warden, question, &err) || rpc_fail(rpc, RPC_INTERNAL, "%s", err.message);
}

bool rpc_wait(struct rpc *rpc, short events)
{
    /* The deadline is checked first, since a warden that always has more output never lets a wait time out.
     */
    while (clock_now_ms() < rpc->deadline_ms) {
        const int64_t keepalive_ms = rpc->keepalive && rpc->has_begun ? rpc->keepalive_due_ms : NEVER;

        if (clock_now_ms() >= keepalive_ms) {
            if (!rpc_send(rpc, part_of_text(rpc->keepalive)))
                return false;
            continue;
        }
        const enum wait_result result =
            request_wait(rpc->request, rpc->warden, events, MIN(rpc->deadline_ms, keepalive_ms));
        if (result != WAIT_TIMED_OUT)
            return result == WAIT_READY;
    }
    return rpc_fail(rpc, RPC_DEADLINE_EXCEEDED, "the call passed its deadline of %" PRIu64 " ms",
                    rpc->timeout_ms);
}

bool rpc_receive(struct rpc *rpc, struct session_message *message)
{
    if (!rpc_wait(rpc, POLLIN))
        return false;
    session_receive(rpc->warden, message);
    return true;
}

bool rpc_collect(struct rpc *rpc, size_t max_bytes, struct bytes *answer)
{
    struct arena *arena = rpc->request->arena;
    struct session_message *message = arena_alloc(arena, 1, sizeof *message);
    byte_list whole = {0};

    do {
        if (!rpc_receive(rpc, message))
            return false;
        if (message->kind != SESSION_STDOUT || !answer)
            continue;
        if (whole.count + message->payload.length > max_bytes)
            return rpc_fail(rpc, RPC_FAILED_PRECONDITION, "the answer would be larger than %s",
                            quantity_format(max_bytes, UNIT_BYTES).text);
        bytes_append(arena, &whole, message->payload.data, message->payload.length);
    } while (message->kind != SESSION_END);

    if (answer)
        *answer = (struct bytes){whole.items ? whole.items : arena_strdup(arena, ""), whole.count};
    return message->end.status == SESSION_DONE || rpc_fail_with_end(rpc, &message->end);
}

bool rpc_call(struct rpc *rpc, const struct session_request *question, size_t max_bytes, struct bytes *answer)
{
    return rpc_ask(rpc, question) && rpc_collect(rpc, max_bytes, answer);
}
