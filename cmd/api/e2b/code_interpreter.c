/* The routes of E2B's code interpreter: /execute and /contexts. Their errors are plain text. */
#include "cmd/api/e2b/routes.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/needed.h"
#include "base/parts.h"
#include "base/text.h"
#include "cmd/api/e2b/envd.h"
#include "cmd/api/e2b/process_messages.h"
#include "cmd/api/interpreter/interpreter.h"
#include "cmd/api/launcher.h"
#include "cmd/api/tenants.h"
#include "libcontainer-c/protocol/cell.h"

#include <inttypes.h>
#include <poll.h>
#include <time.h>

enum { KEEPALIVE_MS = 5000, BUFFER_BYTES = 1 << 17, MAX_EXECUTE_BYTES = 3 << 20, MAX_CREATE_BYTES = 16384 };

/* One request, and its way to the sandbox. */
struct visit {
    struct request *request;
    struct interpreter interpreter;
    bool runs_code;
    int first;                   /* the connection that checked the token, until it is used */
    struct envd_failure refusal; /* the launcher's, if `status` is not 0 */
    FILE *out;                   /* the streamed answer, once it has begun */
    int64_t keepalive_ms;
};

/* The SDKs send only the traffic token with calls that manage contexts. That never lets anyone run code, and
 * a published port opens nothing here. */
static int open_for_contexts(struct request *request, struct envd_failure *failure)
{
    const char *token = request_header(request, "E2B-Traffic-Access-Token");
    struct api_answer answer;

    if (!token)
        return envd_open(request, failure);

    OWNED_FD warden = launcher_open(request->channel, credential_of(CREDENTIAL_TRAFFIC_TOKEN, token),
                                    request->address.sandbox, INTERPRETER_PORT, &answer);
    if (warden >= 0 && answer.is_authenticated) {
        request->tenant = answer.tenant;
        return fd_take(&warden);
    }
    *failure = warden < 0 ? envd_failure_of_answer(request->arena, &answer)
                          : (struct envd_failure){.status = 401, .message = "the traffic token is wrong"};
    return -1;
}

static int open_warden(void *caller, struct session_end *end)
{
    struct visit *visit = caller;

    if (visit->first >= 0)
        return fd_take(&visit->first);

    const int warden = (visit->runs_code ? envd_open : open_for_contexts)(visit->request, &visit->refusal);
    if (warden < 0) {
        end->status = SESSION_FAILED;
        fail(&end->error, "%s", visit->refusal.message);
    }
    return warden;
}

static void respond_text(struct request *request, unsigned status, const char *text)
{
    respond_header(request, "X-Content-Type-Options", "nosniff");
    respond(request, status, "text/plain; charset=utf-8", part_of_text(text));
}

static void respond_failure(struct visit *visit, const struct session_end *end)
{
    const struct envd_failure failure =
        visit->refusal.status ? visit->refusal : envd_failure_of(visit->request->arena, end);

    respond_text(visit->request, failure.status, failure.message);
}

static void visit_end(struct visit *visit)
{
    fd_close(&visit->first);
}

#define OWNED_VISIT CLEANUP(visit_end) struct visit

static bool visit_begin(struct visit *visit, struct request *request, bool runs_code)
{
    struct session_end end = {0};

    *visit = (struct visit){.request = request, .runs_code = runs_code, .first = -1, .keepalive_ms = NEVER};
    visit->first = open_warden(visit, &end);
    visit->interpreter = (struct interpreter){request->arena, open_warden, visit, .tenant = request->tenant};
    if (visit->first < 0)
        respond_failure(visit, &end);
    return visit->first >= 0;
}

static bool read_body(struct request *request, size_t max_bytes, const struct schema *schema, void *out)
{
    struct bytes body;
    struct error err;

    if (!request_read_all(request, max_bytes, &body))
        return false;

    const bool is_large = body.length > MAX_BYTES_PARSED_AT_ONCE;
    if (is_large)
        tenant_take_turn(request->tenant);
    const bool is_read = rpc_parse(request->arena, body.length ? body : part_of_text("{}"), schema, out,
                                   &err) == MESSAGE_ACCEPTED;
    if (is_large)
        tenant_end_turn(request->tenant);
    if (!is_read)
        respond_text(request, 400, err.message);
    return is_read;
}

static ssize_t write_stream(void *request, const char *bytes, size_t length)
{
    return stream_write(request, bytes, length) ? (ssize_t)length : 0;
}

static void open_line(FILE *out, const char *type)
{
    (void)fprintf(out, "{\"type\":\"%s\"", type);
}

static void put_text(FILE *out, const char *key, struct bytes text)
{
    (void)fprintf(out, ",\"%s\":", key);
    json_print_string(out, text);
}

static bool close_line(struct visit *visit)
{
    visit->keepalive_ms = clock_now_ms() + KEEPALIVE_MS;
    return fputs("}\n", visit->out) >= 0 && !ferror(visit->out);
}

/* The SDKs' types say nanoseconds since 1970. */
static void put_output(FILE *out, const struct cell_event *event)
{
    struct timespec now;

    (void)clock_gettime(CLOCK_REALTIME, &now);
    open_line(out, event->kind == CELL_STDOUT ? "stdout" : "stderr");
    put_text(out, "text", event->text);
    (void)fprintf(out, ",\"timestamp\":%" PRId64 "%09ld", (int64_t)now.tv_sec, now.tv_nsec);
}

static void put_result(FILE *out, const struct cell_event *event)
{
    static const char *const keys[RESULT_FORMATS] = {"text",       "html",  "markdown", "svg", "latex",
                                                     "javascript", "png",   "jpeg",     "pdf", "json",
                                                     "data",       "chart", "extra"};

    open_line(out, "result");
    (void)fprintf(out, ",\"is_main_result\":%s", event->is_main ? "true" : "false");
    for (enum result_format format = 0; format < RESULT_FORMATS; format++) {
        if (event->formats[format].data && format < FORMAT_JSON)
            put_text(out, keys[format], event->formats[format]);
        else if (event->formats[format].data)
            (void)fprintf(out, ",\"%s\":%s", keys[format], event->formats[format].data);
    }
}

static bool send_event(void *caller, const struct cell_event *event)
{
    struct visit *visit = caller;

    switch (event->kind) {
    case CELL_ACCEPTED:
        request_make_endless(visit->request);
        visit->out = needed(fopencookie(visit->request, "w", (cookie_io_functions_t){.write = write_stream}));
        (void)setvbuf(visit->out, arena_alloc(visit->request->arena, BUFFER_BYTES, 1), _IOFBF, BUFFER_BYTES);
        visit->keepalive_ms = clock_now_ms() + KEEPALIVE_MS;
        return stream_begin(visit->request, 200, "application/x-ndjson", UNKNOWN_LENGTH);
    case CELL_BEGUN:
        open_line(visit->out, "number_of_executions");
        (void)fprintf(visit->out, ",\"execution_count\":%" PRIu32, event->count);
        break;
    case CELL_STDOUT:
    case CELL_STDERR:
        put_output(visit->out, event);
        break;
    case CELL_RESULT:
        put_result(visit->out, event);
        break;
    case CELL_ERROR:
        open_line(visit->out, "error");
        put_text(visit->out, "name", event->name);
        put_text(visit->out, "value", event->text);
        put_text(visit->out, "traceback", event->traceback);
        break;
    }
    return close_line(visit);
}

static enum cell_wish await_warden(void *caller, int warden)
{
    struct visit *visit = caller;

    while (!visit->out || fflush(visit->out) == 0) {
        const enum wait_result result = request_wait(visit->request, warden, POLLIN, visit->keepalive_ms);

        if (result != WAIT_TIMED_OUT)
            return result == WAIT_READY ? CELL_GO_ON : CELL_ABANDON;
        open_line(visit->out, "keepalive");
        (void)close_line(visit);
    }
    return CELL_ABANDON;
}

/* The status has gone out already. The SDKs tell by a broken connection that the sandbox is gone. */
static void end_stream(struct visit *visit, const struct session_end *end)
{
    const struct bytes message = part_of_text(end->error.message);
    const bool is_gone = end->status == SESSION_SANDBOX_GONE;

    if (end->status != SESSION_DONE)
        (void)send_event(visit, &(struct cell_event){CELL_ERROR, .name = part_of_text("CellFailed"),
                                                     .text = message, .traceback = message});
    if (!is_gone) {
        open_line(visit->out, "end_of_execution");
        (void)close_line(visit);
    }
    if (fclose(visit->out) == 0 && !is_gone)
        stream_end(visit->request);
}

#define CELL(key, member, schema, presence) MEMBER(struct cell, key, member, schema, presence)
static const struct schema cell_schema = {
    RPC_MESSAGE(struct cell, CELL("code", code, &schema_string, REQUIRED),
                CELL("contextId", context, &schema_string, OPTIONAL),
                CELL("language", language, &schema_string, OPTIONAL),
                CELL("envVars", env, &variables_schema, OPTIONAL)),
};

static void serve_execute(struct request *request)
{
    OWNED_VISIT visit;
    struct cell cell = {0};
    struct session_end end = {0};

    if (!visit_begin(&visit, request, true) || !read_body(request, MAX_EXECUTE_BYTES, &cell_schema, &cell))
        return;
    if (cell.context && cell.language) {
        respond_text(request, 400, "give either context_id or language, and not both");
        return;
    }
    cell.report = send_event;
    cell.wait = await_warden;
    cell.caller = &visit;
    if (cell_run(&visit.interpreter, &cell, &end) || visit.out)
        end_stream(&visit, &end);
    else
        respond_failure(&visit, &end);
}

#define CONTEXT(key, member) MEMBER(struct context, key, member, &schema_string, OPTIONAL)
static const struct schema wanted_schema = {
    RPC_MESSAGE(struct context, CONTEXT("language", language), CONTEXT("cwd", cwd))};
static const struct schema context_schema = {
    OBJECT_OF(struct context, CONTEXT("id", id), CONTEXT("language", language), CONTEXT("cwd", cwd))};
static const struct schema contexts_schema = {CODEC(list, context_list), .item = &context_schema};

static void serve_create(struct request *request)
{
    OWNED_VISIT visit;
    struct context context = {0};
    struct session_end end = {0};

    if (!visit_begin(&visit, request, false) ||
        !read_body(request, MAX_CREATE_BYTES, &wanted_schema, &context))
        return;
    if (context_create(&visit.interpreter, &context, &end))
        respond(request, 200, JSON_TYPE, schema_format(request->arena, &context_schema, &context));
    else
        respond_failure(&visit, &end);
}

static void serve_list(struct request *request)
{
    OWNED_VISIT visit;
    context_list contexts;
    struct session_end end = {0};

    if (!visit_begin(&visit, request, false))
        return;
    if (context_list_all(&visit.interpreter, &contexts, &end))
        respond(request, 200, JSON_TYPE, schema_format(request->arena, &contexts_schema, &contexts));
    else
        respond_failure(&visit, &end);
}

static void serve_change(struct request *request)
{
    const bool removes = text_equal(request->method, "DELETE");
    OWNED_VISIT visit;
    struct session_end end = {0};

    if (!visit_begin(&visit, request, false))
        return;
    if ((removes ? context_remove : context_restart)(&visit.interpreter, request->wildcard, &end))
        respond(request, 200, JSON_TYPE, part_of_text("null\n"));
    else
        respond_failure(&visit, &end);
}

const struct route interpreter_routes[] = {
    {"POST", "/execute", serve_execute, false},     {"POST", "/contexts", serve_create, false},
    {"GET", "/contexts", serve_list, false},        {"POST", "/contexts/*/restart", serve_change, false},
    {"DELETE", "/contexts/*", serve_change, false}, {0},
};

bool interpreter_takes(const struct request *request)
{
    return request->address.port == INTERPRETER_PORT &&
           (text_equal(request->path, "/execute") || text_equal(request->path, "/contexts") ||
            text_starts_with(request->path, "/contexts/"));
}
