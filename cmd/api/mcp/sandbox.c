#include "cmd/api/mcp/sandbox.h"

#include "base/fd.h"
#include "base/unix_message.h"
#include "libcontainer-c/protocol/operation.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static _Atomic uint32_t latest;

uint32_t sandbox_latest(void)
{
    return latest;
}

/* Returns the connection that came with the answer, or -1. */
static int ask_launcher(struct call *call, enum mcp_request_kind kind, struct mcp_answer *answer)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    const struct mcp_request request = {kind, call->sandbox};
    int connection = -1;

    pthread_mutex_lock(&turn);
    if (!unix_send(API_SESSION_FD, &request, sizeof request, -1) ||
        unix_receive(API_SESSION_FD, answer, sizeof *answer, &connection) != sizeof *answer)
        *answer = (struct mcp_answer){.error.message = "the session's worker has died: restart the server"};
    latest = answer->sandbox;
    pthread_mutex_unlock(&turn);
    if (*answer->news.message)
        call_note(call, REMARK, "%s", answer->news.message);
    return connection;
}

int sandbox_connect(void *call, struct session_end *end)
{
    struct mcp_answer answer;
    const int connection = ask_launcher(call, MCP_OPEN, &answer);

    if (connection >= 0)
        ((struct call *)call)->sandbox = answer.sandbox;
    else
        *end = (struct session_end){.status = SESSION_SANDBOX_GONE, .error = answer.error};
    return connection;
}

void sandbox_reset(struct call *call)
{
    struct mcp_answer answer;

    (void)ask_launcher(call, MCP_RESET, &answer);
    if (*answer.error.message)
        call_note(call, FAILURE, "%s", answer.error.message);
    else
        call_note(call, REMARK, "The next call starts a new sandbox.");
}

bool sandbox_await(struct call *call, int connection)
{
    struct pollfd fds[] = {{call->stop, POLLIN, 0}, {connection, POLLIN, 0}};

    (void)TEMP_FAILURE_RETRY(poll(fds, COUNT_OF(fds), -1));
    return !fds[0].revents || eventfd_read(call->stop, &(eventfd_t){0}) < 0;
}

/* Closing the connection afterwards kills a process that still runs. */
static bool receive_all(struct call *call, int connection, struct sandbox_exchange *exchange,
                        struct buffer *output)
{
    struct session_message message;

    while (sandbox_await(call, connection)) {
        session_receive(connection, &message);
        if (message.kind == SESSION_END) {
            exchange->end = message.end;
            return message.end.status == SESSION_DONE;
        }
        if (message.kind == SESSION_STDERR)
            call_add_output(call, STREAM_ERRORS, message.payload);
        if (message.kind != SESSION_STDOUT)
            continue;
        if (exchange->most == 0)
            call_add_output(call, STREAM_OUTPUT, message.payload);
        else if (message.payload.length <= exchange->most - output->length)
            buffer_add(output, message.payload.data, message.payload.length);
        else
            return fail(&exchange->end.error, "it is larger than %zu bytes", exchange->most);
    }
    return fail(&exchange->end.error, "it was stopped");
}

bool sandbox_exchange(struct arena *arena, struct call *call, struct sandbox_exchange *exchange)
{
    OWNED_FD connection = sandbox_connect(call, &exchange->end);
    struct buffer output = {0};

    if (connection < 0 || (call->is_cancelled && !fail(&exchange->end.error, "it was cancelled")))
        return false;
    if (exchange->request.ask == ASK_RUN || exchange->request.ask == ASK_OPERATE) {
        exchange->request.user = DEFAULT_USER;
        exchange->request.cwd = WORKING_DIRECTORY;
    }
    if (!session_ask(connection, &exchange->request, &exchange->end.error))
        return false;

    /* If the warden has stopped reading, its answer says why. */
    if (exchange->request.has_stdin &&
        (exchange->input.length == 0 ||
         session_send(connection, SESSION_INPUT, exchange->input.data, exchange->input.length)))
        (void)!session_send(connection, SESSION_INPUT_END, NULL, 0);

    const bool done = receive_all(call, connection, exchange, &output);
    const struct bytes whole = buffer_take(&output);
    exchange->output = (struct bytes){
        memcpy(arena_alloc(arena, whole.length + 1, 1), whole.data, whole.length), whole.length};
    free(whole.data);
    return done;
}

bool sandbox_read_file(struct arena *arena, struct call *call, const char *path, size_t most,
                       struct bytes *content, struct error *err)
{
    const char *words[] = {OPERATION_READ, path};
    struct sandbox_exchange exchange = {{ASK_OPERATE, .args = STRINGS_OF(words)}, .most = most};
    const bool done = sandbox_exchange(arena, call, &exchange);

    *content = exchange.output;
    *err = exchange.end.error;
    return done;
}
