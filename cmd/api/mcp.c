#include "cmd/api/mcp.h"

#include "base/fd.h"
#include "base/needed.h"
#include "base/parts.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "base/version.h"
#include "cmd/api/tool.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum { PARSE_ERROR = -32700, INVALID_REQUEST = -32600, NO_SUCH_METHOD = -32601, INVALID_PARAMS = -32602 };
enum { CHUNK_BYTES = 65536 };

/* The newest first. 2025-03-26 is absent because it alone demands batches. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2024-11-05"};

struct rpc_request {
    struct mcp_session *session;
    struct arena *arena;
    const char *id;
    const struct json *params; /* may be NULL */
};

/* A failed write needs no handling here: if the client has gone, the end of its input comes next. */
static void send_message(const char *id, const char *member, struct bytes value)
{
    (void)printf("{\"jsonrpc\":\"2.0\",\"id\":");
    json_print_text(stdout, part_of_text(id));
    (void)printf(",\"%s\":", member);
    json_print_text(stdout, value);
    (void)puts("}");
    (void)fflush(stdout);
}

static void send_error(const char *id, int code, const char *message)
{
    OWNED_ARENA arena = {0};
    struct json_writer *writer = json_begin(&arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    json_put_i64(writer, "code", code);
    json_put_string(writer, "message", message);
    json_close_object(writer);
    send_message(id, "error", json_end(writer));
}

/* Returns the ID as JSON, so that 1 and "1" differ, or NULL if the value is not a valid ID. */
static const char *id_text(struct arena *arena, const struct json *id)
{
    if (!id || id->type != JSON_STRING)
        return id && id->type == JSON_NUMBER ? id->text : NULL;

    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    json_put_string(writer, NULL, id->text);

    const struct bytes text = json_end(writer);
    return arena_strndup(arena, text.data, text.length - 1);
}

static const char *text_of(const struct json *object, const char *key)
{
    const struct json *member = json_member(object, key);

    return member && member->type == JSON_STRING ? member->text : NULL;
}

static void initialize(const struct rpc_request *request)
{
    const char *version = versions[0];

    FOR_EACH_IN_ARRAY (known, versions)
        if (text_equal(*known, text_of(request->params, "protocolVersion")))
            version = *known;
    request->session->initialized = true;
    send_message(request->id, "result",
                 part_of_text(arena_format(request->arena,
                                           "{\"protocolVersion\":\"%s\","
                                           "\"capabilities\":{\"tools\":{\"listChanged\":true}},"
                                           "\"serverInfo\":{\"name\":\"runcage\",\"version\":\"%s\"}}",
                                           version, RUNCAGE_VERSION)));
}

static void ping(const struct rpc_request *request)
{
    send_message(request->id, "result", part_of_text("{}"));
}

static void list_tools(const struct rpc_request *request)
{
    struct json_writer *writer = json_begin(request->arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    json_open_array(writer, "tools");
    tool_describe(&request->session->facts, writer);
    json_close_array(writer);
    json_close_object(writer);
    send_message(request->id, "result", json_end(writer));
}

static bool submit(const struct rpc_request *request, const struct task *task, struct error *err)
{
    struct mcp_session *session = request->session;
    uint32_t slot = 0;

    while (slot < MAX_UNANSWERED && session->calls[slot].id)
        slot++;
    if (slot == MAX_UNANSWERED)
        return fail(err, QUEUE_IS_FULL);

    OWNED_FD file = file_in_memory("task", task_pack(request->arena, task), err);
    if (file < 0)
        return false;
    session->calls[slot] = (struct mcp_call){.id = needed(strdup(request->id))};
    service_send(session->channel, &(struct api_request){.kind = API_EXECUTE, .id = slot},
                 sizeof(struct api_request), file);
    return true;
}

/* Bad arguments are a result and not an error of the protocol, so that the model gets to see them. */
static void call_tool(const struct rpc_request *request)
{
    const struct json *arguments = json_member(request->params, "arguments");
    struct task task;
    struct error err;

    if (!text_equal(text_of(request->params, "name"), TOOL_NAME))
        send_error(request->id, INVALID_PARAMS, "the only tool is " TOOL_NAME);
    else if (!tool_read_call(request->arena, &request->session->facts, arguments, &task, &err) ||
             !submit(request, &task, &err))
        send_message(request->id, "result", tool_failure(request->arena, err.message));
}

/* The call keeps its slot until the launcher has answered, but the client gets no answer. */
static void cancel(struct mcp_session *session, const char *id)
{
    for (uint32_t slot = 0; slot < MAX_UNANSWERED; slot++) {
        if (session->calls[slot].cancelled || !text_equal(session->calls[slot].id, id))
            continue;
        session->calls[slot].cancelled = true;
        service_send(session->channel, &(struct api_request){.kind = API_CANCEL, .id = slot},
                     sizeof(struct api_request), -1);
    }
}

static void answer_request(const struct rpc_request *request, const char *method)
{
    static const struct {
        const char *name;
        void (*answer)(const struct rpc_request *request);
    } methods[] = {
        {"initialize", initialize}, {"ping", ping}, {"tools/list", list_tools}, {"tools/call", call_tool}};

    FOR_EACH_IN_ARRAY (known, methods) {
        if (text_equal(known->name, method)) {
            known->answer(request);
            return;
        }
    }
    send_error(request->id, NO_SUCH_METHOD, "there is no such method");
}

static void take_message(struct mcp_session *session, struct bytes line)
{
    OWNED_ARENA arena = {0};
    const struct json *root = NULL;
    struct error err;

    if (!json_parse(&arena, "message", line, JSON_STRICT, &root, &err)) {
        send_error("null", PARSE_ERROR, err.message);
        return;
    }
    const struct rpc_request request = {session, &arena, id_text(&arena, json_member(root, "id")),
                                        json_member(root, "params")};
    const char *method = text_of(root, "method");
    const char *cancelled = id_text(&arena, json_member(request.params, "requestId"));

    if (!method || !text_equal(text_of(root, "jsonrpc"), "2.0") || (json_member(root, "id") && !request.id))
        send_error(request.id ? request.id : "null", INVALID_REQUEST, "expected one request of JSON-RPC 2.0");
    else if (request.id)
        answer_request(&request, method);
    else if (text_equal(method, "notifications/cancelled") && cancelled)
        cancel(session, cancelled);
}

static void end_line(struct mcp_session *session)
{
    const struct bytes line = buffer_take(&session->line);

    if (session->overlong)
        send_error("null", INVALID_REQUEST, "the message is larger than 16MiB");
    else if (strspn(line.data, " \t\r") < line.length)
        take_message(session, line);
    free(line.data);
    session->overlong = false;
}

/* Returns false at the end of the input, which is how a client says that it has gone. */
static bool hear_client(struct mcp_session *session)
{
    char chunk[CHUNK_BYTES];
    const ssize_t got = read(STDIN_FILENO, chunk, sizeof chunk);

    if (got <= 0)
        return got < 0 && (errno == EINTR || errno == EAGAIN);
    for (const char *at = chunk, *end = chunk + got; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const size_t length = (size_t)((newline ? newline : end) - at);

        session->overlong |= session->line.length + length > JSON_MAX_BYTES;
        if (!session->overlong)
            buffer_add(&session->line, at, length);
        if (!newline)
            break;
        end_line(session);
        at = newline + 1;
    }
    return true;
}

/* The tool's description states the limits, so the client is told when a reload may have changed them. */
static bool take_facts(struct mcp_session *session, int file)
{
    struct arena *arena = &session->facts_arena;
    struct bytes text;
    struct error err;

    arena_free(arena);
    session->facts = (struct tool_facts){0};
    if (session->initialized) {
        (void)puts("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/tools/list_changed\"}");
        (void)fflush(stdout);
    }
    return file_read_fd(arena, file, "the facts", JSON_MAX_BYTES, &text, &err) &&
           schema_parse(arena, "the facts", text, &tool_facts_schema, &session->facts, &err);
}

static bool hear_launcher(struct mcp_session *session)
{
    OWNED_ARENA arena = {0};
    OWNED_FD file = -1;
    struct api_answer answer;
    struct bytes result;

    if (unix_receive(session->channel, &answer, sizeof answer, &file) != sizeof answer)
        return false;
    if (answer.kind == ANSWER_TOOL_FACTS)
        return take_facts(session, file);

    struct mcp_call *call = &session->calls[answer.id];
    if (file < 0 || !file_read_fd(&arena, file, "the result", JSON_MAX_BYTES, &result, &answer.error))
        result = tool_failure(&arena, answer.error.message);
    if (!call->cancelled)
        send_message(call->id, "result", result);
    free(call->id);
    *call = (struct mcp_call){0};
    return true;
}

/* The launcher puts the facts in the channel before it hands the channel over. */
bool mcp_open(struct mcp_session *session, struct error *err)
{
    struct api_client client;

    (void)poll(&(struct pollfd){session->control, POLLIN, 0}, 1, -1);
    return (unix_receive(session->control, &client, sizeof client, &session->channel) == sizeof client &&
            hear_launcher(session)) ||
           fail(err, "the launcher did not describe the tool");
}

bool mcp_step(struct mcp_session *session, bool wait)
{
    enum { CONTROL, CHANNEL, INPUT };
    struct pollfd fds[] = {[CONTROL] = {session->control, POLLIN, 0},
                           [CHANNEL] = {session->channel, POLLIN, 0},
                           [INPUT] = {STDIN_FILENO, POLLIN, 0}};

    (void)poll(fds, COUNT_OF(fds), wait ? -1 : 0);
    if (fds[CONTROL].revents)
        return false;
    if (fds[CHANNEL].revents)
        return hear_launcher(session);
    return !fds[INPUT].revents || hear_client(session);
}
