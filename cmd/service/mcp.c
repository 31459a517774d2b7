/* MCP over standard I/O: JSON-RPC, a message on each line. */
#include "cmd/service/service.h"

#include "base/fd.h"
#include "base/parts.h"
#include "base/text.h"
#include "base/version.h"
#include "cmd/service/report.h"
#include "cmd/service/task.h"
#include "cmd/service/tool.h"

#include <errno.h>
#include <event2/buffer.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PARSE_ERROR = -32700, INVALID_REQUEST = -32600, NO_SUCH_METHOD = -32601, INVALID_PARAMS = -32602 };
enum { CHUNK_BYTES = 65536 };

/* The newest first. 2025-03-26 is absent because it alone demands batches. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2024-11-05"};

struct call {
    TAILQ_ENTRY(call) link;
    struct session *session;
    char *id; /* as JSON */
    struct job *job;
};

struct session {
    struct service *service;
    struct tenant *tenant; /* NULL once no more is read */
    struct event *reading;
    struct evbuffer *line;
    bool overlong; /* the rest of this line is skipped */
    bool initialized;
    TAILQ_HEAD(, call) calls;
};

struct request_in_hand {
    struct session *session;
    struct arena *arena;
    const char *id;
    const struct json *params; /* may be NULL */
};

/* If the client has gone, the end of its input comes next. */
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

/* An ID as JSON, so that 1 and "1" differ; NULL if it is none. */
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

static void initialize(const struct request_in_hand *request)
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

static void ping(const struct request_in_hand *request)
{
    send_message(request->id, "result", part_of_text("{}"));
}

static void list_tools(const struct request_in_hand *request)
{
    const struct service *service = request->session->service;
    struct json_writer *writer = json_begin(request->arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    json_open_array(writer, "tools");
    tool_describe(service->rules.profile, &service->pools.items[0].base, writer);
    json_close_array(writer);
    json_close_object(writer);
    send_message(request->id, "result", json_end(writer));
}

static void call_free(struct call *call)
{
    TAILQ_REMOVE(&call->session->calls, call, link);
    free(call->id);
    free(call);
}

static void answer_call(void *caller, const struct answer *answer)
{
    OWNED_ARENA arena = {0};
    struct call *call = caller;
    struct bytes result;
    struct error err;

    if (answer->report < 0)
        result = tool_failure(&arena, answer->error);
    else if (lseek(answer->report, 0, SEEK_SET) < 0 ||
             !file_read_fd(&arena, answer->report, "the result", JSON_MAX_BYTES, &result, &err))
        result = tool_failure(&arena, "the result could not be read back");
    send_message(call->id, "result", result);
    call_free(call);
}

/* Bad arguments are a result and not an error of the protocol, so that the model gets to see them. */
static void call_tool(const struct request_in_hand *request)
{
    struct session *session = request->session;
    struct pool *pool = &session->service->pools.items[0];
    struct task task;
    struct error err;

    if (!text_equal(text_of(request->params, "name"), TOOL_NAME)) {
        send_error(request->id, INVALID_PARAMS, "the only tool is " TOOL_NAME);
        return;
    }
    struct call *call = needed(malloc(sizeof *call));
    *call = (struct call){.session = session, .id = needed(strdup(request->id))};
    TAILQ_INSERT_TAIL(&session->calls, call, link);
    if (tool_read_call(request->arena, &pool->base, json_member(request->params, "arguments"), &task, &err))
        call->job = job_submit(session->service, session->tenant, pool, task_pack(request->arena, &task),
                               answer_call, call, &err);
    if (!call->job)
        answer_call(call, &(struct answer){ANSWER_FAILED, err.message, -1, false});
}

/* NULL for all. A call that is cancelled gets no answer. */
static void cancel(struct session *session, const char *id)
{
    struct call *next = TAILQ_FIRST(&session->calls);

    for (struct call *call = next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (id && !text_equal(call->id, id))
            continue;
        job_cancel(session->service, call->job);
        call_free(call);
    }
}

static void answer_request(const struct request_in_hand *request, const char *method)
{
    static const struct {
        const char *name;
        void (*answer)(const struct request_in_hand *request);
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

static void take_message(struct session *session, struct bytes line)
{
    OWNED_ARENA arena = {0};
    const struct json *root = NULL;
    struct error err;

    if (!json_parse(&arena, "message", line, JSON_STRICT, &root, &err)) {
        send_error("null", PARSE_ERROR, err.message);
        return;
    }
    const struct request_in_hand request = {session, &arena, id_text(&arena, json_member(root, "id")),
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

static void end_line(struct session *session)
{
    const size_t length = evbuffer_get_length(session->line);

    evbuffer_add(session->line, "", 1);

    char *line = needed(evbuffer_pullup(session->line, -1));
    if (session->overlong)
        send_error("null", INVALID_REQUEST, "the message is larger than 16MiB");
    else if (strspn(line, " \t\r") < length)
        take_message(session, (struct bytes){line, length});
    evbuffer_drain(session->line, SIZE_MAX);
    session->overlong = false;
}

static void take_bytes(struct session *session, const char *bytes, size_t available)
{
    while (available > 0) {
        const char *newline = memchr(bytes, '\n', available);
        const size_t length = newline ? (size_t)(newline - bytes) : available;

        session->overlong |= evbuffer_get_length(session->line) + length > JSON_MAX_BYTES;
        if (!session->overlong)
            evbuffer_add(session->line, bytes, length);
        if (!newline)
            return;
        end_line(session);
        bytes += length + 1;
        available -= length + 1;
    }
}

/* The end of its input is how a client says that it has gone, so nothing runs on for it. */
static void stop(struct service *service)
{
    struct session *session = service->front;

    event_del(session->reading);
    cancel(session, NULL);
    tenant_leave(service, session->tenant);
    session->tenant = NULL;
}

static void hear_client(int input, short what, void *context)
{
    struct session *session = context;
    char chunk[CHUNK_BYTES];
    const ssize_t got = read(input, chunk, sizeof chunk);

    (void)what;
    if (got > 0) {
        take_bytes(session, chunk, (size_t)got);
    } else if (got == 0 || (errno != EINTR && errno != EAGAIN)) {
        stop(session->service);
        service_drain(session->service);
    }
}

/* The description states the limits. */
static void tell_of_reload(struct service *service)
{
    const struct session *session = service->front;

    if (!session->initialized)
        return;
    (void)puts("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/tools/list_changed\"}");
    (void)fflush(stdout);
}

bool mcp_open(struct service *service, struct error *err)
{
    if (!tool_check(&service->pools.items[0].base, err))
        return false;

    struct session *session = needed(malloc(sizeof *session));
    *session = (struct session){
        .service = service,
        .tenant = tenant_join(service, getuid()),
        .reading = needed(event_new(service->loop, STDIN_FILENO, EV_READ | EV_PERSIST, hear_client, session)),
        .line = needed(evbuffer_new()),
    };
    TAILQ_INIT(&session->calls);
    service->front = session;
    service->report = report_for_mcp;
    service->stop = stop;
    service->reloaded = tell_of_reload;
    return event_add(session->reading, NULL) == 0 || fail(err, "watch standard input");
}
