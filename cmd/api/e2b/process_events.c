#include "cmd/api/e2b/process_events.h"

#include "base/parts.h"

#include <ctype.h>
#include <inttypes.h>
#include <nettle/base64.h>
#include <string.h>

static bool send_start(struct rpc *rpc, uint32_t pid)
{
    return rpc_send(rpc, part_of_text(arena_format(rpc->request->arena,
                                                   "{\"event\":{\"start\":{\"pid\":%" PRIu32 "}}}", pid)));
}

/* Nothing in this event needs escaping, so it is put together without the JSON writer, which would scan and
 * copy all of the output twice more. */
static bool send_data(struct rpc *rpc, const char *stream, struct bytes output)
{
    OWNED_ARENA arena = {0};
    const size_t encoded_length = BASE64_ENCODE_RAW_LENGTH(output.length);
    char *json = arena_alloc(&arena, encoded_length + 64, 1);
    char *encoded = stpcpy(stpcpy(stpcpy(json, "{\"event\":{\"data\":{\""), stream), "\":\"");

    base64_encode_raw(encoded, output.length, (const uint8_t *)output.data);
    const char *end = stpcpy(encoded + encoded_length, "\"}}}");
    return rpc_send(rpc, (struct bytes){json, (size_t)(end - json)});
}

/* In the words of Go, which E2B's server is written in. */
static const char *describe_status(struct arena *arena, const struct session_end *end)
{
    if (end->signal == 0)
        return arena_format(arena, "exit status %d", end->exit_code);

    const char *description = sigdescr_np(end->signal);
    if (!description)
        return arena_format(arena, "signal: signal %d", end->signal);
    return arena_format(arena, "signal: %c%s", tolower((unsigned char)description[0]), description + 1);
}

/* What the status alone does not tell. A denied host is mentioned only as a possible cause of a failure. */
static string_list list_reasons(struct arena *arena, const struct session_end *end, bool has_failed)
{
    string_list reasons = {0};

    if (*end->error.message && *end->key && !strstr(end->error.message, end->key))
        LIST_PUSH(arena, reasons, arena_format(arena, "%s (%s)", end->error.message, end->key));
    else if (*end->error.message)
        LIST_PUSH(arena, reasons, end->error.message);
    if (has_failed && *end->denied)
        LIST_PUSH(arena, reasons, arena_format(arena, "the network policy denied %s", end->denied));
    if (end->dropped_bytes > 0)
        LIST_PUSH(arena, reasons,
                  arena_format(arena,
                               "%" PRIu64 " bytes of output were dropped while no client was connected",
                               end->dropped_bytes));
    return reasons;
}

static void send_end(struct rpc *rpc, const struct session_end *end)
{
    struct arena *arena = rpc->request->arena;
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    const bool has_exited = end->signal == 0;
    const bool has_failed = !has_exited || end->exit_code != 0;
    const char *status = describe_status(arena, end);
    const string_list reasons = list_reasons(arena, end, has_failed);

    json_open_object(writer, NULL);
    json_open_object(writer, "event");
    json_open_object(writer, "end");
    json_put_i64(writer, "exitCode", has_exited ? end->exit_code : -1);
    json_put_bool(writer, "exited", has_exited);
    json_put_string(writer, "status", status);
    if (reasons.count > 0)
        json_put_string(writer, "error",
                        arena_format(arena, "%s: %s", status, strings_join(arena, reasons, "; ")));
    else if (has_failed)
        json_put_string(writer, "error", status);
    json_close_object(writer);
    json_close_object(writer);
    json_close_object(writer);
    rpc_reply(rpc, writer);
}

static void end_stream(struct rpc *rpc, const struct session_request *question, const struct session_end *end)
{
    struct arena *arena = rpc->request->arena;

    if (end->status != SESSION_DONE)
        rpc_fail_with_end(rpc, end);
    else if (end->timed_out && question->ask == ASK_RUN)
        rpc_fail(rpc, RPC_DEADLINE_EXCEEDED, "%s", strings_join(arena, list_reasons(arena, end, true), "; "));
    else
        send_end(rpc, end);
}

void stream_process_events(struct rpc *rpc, const struct session_request *question)
{
    struct session_message *message = arena_alloc(rpc->request->arena, 1, sizeof *message);
    const char *output = "stdout";
    bool is_open = rpc_ask(rpc, question);

    while (is_open && rpc_receive(rpc, message)) {
        if (message->kind == SESSION_END) {
            end_stream(rpc, question, &message->end);
            return;
        }
        if (message->kind == SESSION_STARTED) {
            output = message->terminal ? "pty" : "stdout";
            is_open = send_start(rpc, message->pid);
        } else {
            is_open = send_data(rpc, message->kind == SESSION_STDERR ? "stderr" : output, message->payload);
        }
    }
}
