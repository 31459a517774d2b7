/* E2B's Process service, and /health. Each call is one request to the sandbox's warden. */
#include "base/clock.h"
#include "base/fd.h"
#include "cmd/api/e2b/process_events.h"
#include "cmd/api/e2b/process_messages.h"
#include "cmd/api/e2b/routes.h"

#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

enum { MAX_LIST_BYTES = JSON_MAX_BYTES, KILL_GRACE_MS = 2000 };

static struct session_request about(struct process_selector process, enum session_ask ask)
{
    return (struct session_request){.ask = ask, .pid = process.pid, .tag = process.tag};
}

static void serve_start(struct request *request)
{
    OWNED_RPC rpc = {.request = request, .streams = true, .keepalive = PROCESS_KEEPALIVE};
    struct start_message start = {0};

    if (!rpc_accept(&rpc, &start_schema, &start))
        return;

    struct session_request question = {
        .ask = ASK_RUN,
        .tag = start.tag,
        .timeout_ms = rpc.timeout_ms,
        .env = start.process.env,
        .user = rpc.user,
        .cwd = start.process.cwd,
        .has_stdin = start.terminal || !start.has_stdin || *start.has_stdin,
        .terminal = start.terminal != NULL,
        .rows = start.terminal ? start.terminal->rows : 0,
        .columns = start.terminal ? start.terminal->columns : 0,
        .detached = true,
    };
    LIST_PUSH(request->arena, question.args, start.process.program);
    LIST_PUSH_ALL(request->arena, question.args, start.process.args);

    /* The warden keeps the deadline, since it holds also when the client or the service has gone. The call
     * waits for its report of the kill, so that a client which sees the error can count on it. */
    if (rpc.deadline_ms != NEVER)
        rpc.deadline_ms += KILL_GRACE_MS;
    stream_process_events(&rpc, &question);
}

static void serve_connect(struct request *request)
{
    OWNED_RPC rpc = {.request = request, .streams = true, .keepalive = PROCESS_KEEPALIVE};
    struct process_message message = {0};

    if (!rpc_accept(&rpc, &select_schema, &message))
        return;

    const struct session_request question = about(message.process, ASK_ATTACH);
    stream_process_events(&rpc, &question);
}

static void put_process(struct arena *arena, struct json_writer *writer,
                        const struct command_summary *command)
{
    const string_list args = command->args;

    json_open_object(writer, NULL);
    json_put_u64(writer, "pid", command->pid);
    if (command->tag)
        json_put_string(writer, "tag", command->tag);
    json_open_object(writer, "config");
    if (args.count > 0) {
        json_put_string(writer, "cmd", args.items[0]);
        json_put_strings(writer, "args", (string_list){args.items + 1, args.count - 1, 0});
    }
    json_open_object(writer, "envs");
    FOR_EACH (variable, command->env) {
        const char *equals = strchrnul(*variable, '=');

        json_put_string(writer, arena_strndup(arena, *variable, (size_t)(equals - *variable)),
                        *equals ? equals + 1 : "");
    }
    json_close_object(writer);
    if (command->cwd)
        json_put_string(writer, "cwd", command->cwd);
    json_close_object(writer);
    json_close_object(writer);
}

static void serve_list(struct request *request)
{
    OWNED_RPC rpc = {.request = request};
    command_list commands = {0};
    struct bytes answer;
    struct error err;

    if (!rpc_accept(&rpc, &rpc_empty, NULL) ||
        !rpc_call(&rpc, &(struct session_request){.ask = ASK_COMMANDS}, MAX_LIST_BYTES, &answer))
        return;
    if (!schema_parse(request->arena, "the warden's answer", answer, &command_list_schema, &commands, &err)) {
        rpc_fail(&rpc, RPC_INTERNAL, "%s", err.message);
        return;
    }
    struct json_writer *writer = json_begin(request->arena, JSON_ONE_LINE);
    json_open_object(writer, NULL);
    json_open_array(writer, "processes");
    FOR_EACH (command, commands)
        put_process(request->arena, writer, command);
    json_close_array(writer);
    json_close_object(writer);
    rpc_reply(&rpc, writer);
}

/* Serves SendSignal and Update, whose messages each leave the other's part at zero. */
static void act_on_process(struct request *request, const struct schema *schema, enum session_ask ask)
{
    OWNED_RPC rpc = {.request = request};
    struct process_message message = {0};

    if (!rpc_accept(&rpc, schema, &message))
        return;

    struct session_request question = about(message.process, ask);
    question.number = (uint32_t)message.signal;
    question.rows = message.terminal.rows;
    question.columns = message.terminal.columns;
    if (rpc_call(&rpc, &question, 0, NULL))
        rpc_reply(&rpc, NULL);
}

static void serve_send_signal(struct request *request)
{
    act_on_process(request, &send_signal_schema, ASK_SIGNAL);
}

static void serve_update(struct request *request)
{
    act_on_process(request, &update_schema, ASK_RESIZE);
}

static bool begin_input(struct rpc *rpc, struct process_selector process)
{
    const struct session_request question = about(process, ASK_WRITE);

    return rpc_ask(rpc, &question);
}

/* Sends one message, and waits for as long as the process does not read. */
static bool send_to_warden(struct rpc *rpc, enum session_kind kind, const char *bytes, size_t length)
{
    if (!rpc_wait(rpc, POLLOUT))
        return false;

    /* A warden that takes no more has said why. */
    return session_send(rpc->warden, kind, bytes, length) ||
           (rpc_collect(rpc, 0, NULL) &&
            rpc_fail(rpc, RPC_FAILED_PRECONDITION, "the process's standard input is closed"));
}

static bool send_input(struct rpc *rpc, struct bytes input)
{
    for (size_t sent = 0; sent < input.length; sent += MAX_SESSION_PAYLOAD)
        if (!send_to_warden(rpc, SESSION_INPUT, input.data + sent,
                            MIN(input.length - sent, MAX_SESSION_PAYLOAD)))
            return false;
    return true;
}

/* Replies once the warden has passed on all of the input, so that the next call's input comes after it. */
static void finish_input(struct rpc *rpc)
{
    (void)shutdown(rpc->warden, SHUT_WR);
    if (rpc_collect(rpc, 0, NULL))
        rpc_reply(rpc, NULL);
}

static void serve_send_input(struct request *request)
{
    OWNED_RPC rpc = {.request = request};
    struct process_message message = {0};

    if (rpc_accept(&rpc, &send_input_schema, &message) && begin_input(&rpc, message.process) &&
        send_input(&rpc, message.input))
        finish_input(&rpc);
}

static void serve_close_stdin(struct request *request)
{
    OWNED_RPC rpc = {.request = request};
    struct process_message message = {0};

    if (rpc_accept(&rpc, &select_schema, &message) && begin_input(&rpc, message.process) &&
        send_to_warden(&rpc, SESSION_INPUT_END, NULL, 0))
        finish_input(&rpc);
}

static void serve_stream_input(struct request *request)
{
    OWNED_RPC rpc = {.request = request, .streams = true};
    bool has_started = false, has_ended = false;

    if (!rpc_open(&rpc))
        return;
    while (!has_ended) {
        OWNED_ARENA arena = {0};
        struct input_message message = {0};

        if (!rpc_read_next(&rpc, &arena, &stream_input_schema, &message, &has_ended))
            return;
        if (has_started == (message.start != NULL)) {
            rpc_fail(&rpc, RPC_INVALID_ARGUMENT, "the first message, and no other, must be \"start\"");
            return;
        }
        if ((message.start && !begin_input(&rpc, message.start->process)) ||
            (message.data && !send_input(&rpc, message.data->input)))
            return;
        if (!has_started)
            request_make_endless(request);
        has_started = true;
    }
    finish_input(&rpc);
}

static void serve_health(struct request *request)
{
    struct session_message *message = arena_alloc(request->arena, 1, sizeof *message);
    struct envd_failure failure;
    struct error err;
    OWNED_FD warden = envd_open(request, &failure);

    if (warden < 0) {
        envd_respond_failure(request, failure);
    } else if (!session_ask(warden, &(struct session_request){.ask = ASK_HEALTH}, &err)) {
        respond_error(request, 500, "%s", err.message);
    } else if (request_wait(request, warden, POLLIN, NEVER) == WAIT_READY) {
        session_receive(warden, message);
        if (message->end.status == SESSION_DONE)
            respond(request, 204, NULL, (struct bytes){0});
        else
            envd_respond_end(request, &message->end);
    }
}

/* clang-format off */
#define CALL(name, function) {.method = "POST", .path = "/process.Process/" name, .serve = (function)}
/* clang-format on */

const struct route process_routes[] = {
    CALL("Start", serve_start),
    CALL("Connect", serve_connect),
    CALL("List", serve_list),
    CALL("SendInput", serve_send_input),
    CALL("StreamInput", serve_stream_input),
    CALL("CloseStdin", serve_close_stdin),
    CALL("SendSignal", serve_send_signal),
    CALL("Update", serve_update),
    {.method = "GET", .path = "/health", .serve = serve_health},
    {0},
};
