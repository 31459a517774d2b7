#include "cmd/api/mcp/server.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/unix_message.h"
#include "cmd/api/mcp/run_code.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { CHUNK_BYTES = 65536 };

static void take_message(struct mcp_server *server, struct bytes line)
{
    OWNED_ARENA arena = {0};
    const struct json *root = NULL;
    struct error err;

    if (json_parse(&arena, "message", line, JSON_STRICT, &root, &err))
        methods_take(&server->peer, &arena, root);
    else
        error_send(id_finder_result(&server->id_finder), PARSE_ERROR, err.message, NULL);
}

static void end_line(struct mcp_server *server)
{
    const struct bytes line = buffer_take(&server->line);

    if (server->overlong)
        error_send(id_finder_result(&server->id_finder), INVALID_REQUEST, "the message is larger than 16MiB",
                   NULL);
    else if (strspn(line.data, " \t\r") < line.length)
        take_message(server, line);
    free(line.data);
    server->overlong = false;
    server->id_finder = (struct id_finder){0};
}

/* Returns false at the end of the input, which is how a client says that it has gone. */
static bool hear_client(struct mcp_server *server)
{
    char chunk[CHUNK_BYTES];
    const ssize_t got = read(STDIN_FILENO, chunk, sizeof chunk);

    if (got <= 0)
        return got < 0 && (errno == EINTR || errno == EAGAIN);
    for (const char *at = chunk, *end = chunk + got; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const size_t length = (size_t)((newline ? newline : end) - at);

        server->overlong |= server->line.length + length > JSON_MAX_BYTES;
        id_finder_add(&server->id_finder, at, length);
        if (!server->overlong)
            buffer_add(&server->line, at, length);
        if (!newline)
            break;
        end_line(server);
        at = newline + 1;
    }
    return true;
}

/* The tool's description states the limits, so the client is told when a reload may have changed them. */
static bool take_facts(struct mcp_server *server, int file)
{
    struct arena *arena = &server->facts_arena;
    struct bytes text;
    struct error err;

    arena_free(arena);
    server->facts = (struct tool_facts){0};
    methods_tell_of_new_tools(&server->peer);
    return file_read_fd(arena, file, "the facts", JSON_MAX_BYTES, &text, &err) &&
           schema_parse(arena, "the facts", text, &tool_facts_schema, &server->facts, &err);
}

static bool hear_launcher(struct mcp_server *server)
{
    OWNED_FD file = -1;
    struct api_answer answer;

    if (unix_receive(server->peer.calls.channel, &answer, sizeof answer, &file) != sizeof answer)
        return false;
    if (answer.kind == ANSWER_TOOL_FACTS)
        return take_facts(server, file);
    run_code_hear(&server->peer.calls, &answer, &file);
    return true;
}

/* The launcher puts the facts in the channel before it hands the channel over. */
bool mcp_open(struct mcp_server *server, struct error *err)
{
    struct calls *calls = &server->peer.calls;
    struct api_client client;

    server->due_ms = NEVER;
    calls->facts = &server->facts;
    calls->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (calls->wake < 0)
        return fail_errno(err, "eventfd");
    (void)poll(&(struct pollfd){server->control, POLLIN, 0}, 1, -1);
    return (unix_receive(server->control, &client, sizeof client, &calls->channel) == sizeof client &&
            hear_launcher(server)) ||
           fail(err, "the launcher did not describe the tool");
}

bool mcp_step(struct mcp_server *server, bool wait)
{
    enum { CONTROL, CHANNEL, WAKE, INPUT };
    struct calls *calls = &server->peer.calls;
    struct pollfd fds[] = {[CONTROL] = {server->control, POLLIN, 0},
                           [CHANNEL] = {calls->channel, POLLIN, 0},
                           [WAKE] = {calls->wake, POLLIN, 0},
                           [INPUT] = {STDIN_FILENO, POLLIN, 0}};

    (void)poll(fds, COUNT_OF(fds), wait ? clock_timeout_until(server->due_ms) : 0);
    if (fds[WAKE].revents)
        (void)eventfd_read(calls->wake, &(eventfd_t){0});
    if (fds[CONTROL].revents ||
        (fds[CHANNEL].revents ? !hear_launcher(server) : fds[INPUT].revents && !hear_client(server)))
        return false;
    server->due_ms = calls_tend(calls);
    return true;
}
