/* The life of a command: its start, its deadlines, and how long it is kept afterwards. */
#include "libcontainer-c/session/server/internal.h"

#include "base/fd.h"
#include "base/needed.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* How long `leaves_background` waits for children that are about to finish, as tee is after `> >(tee log)`.
 */
enum { BACKGROUND_GRACE_MS = 1000 };

/* An ended command is kept for a client that lost its connection. Those whose end somebody has heard are
 * many, and are rarely asked for again. */
enum { MAX_KEPT_HEARD = 64, MAX_KEPT = 1024 };

/* Whoever detached a long job may come back for its result at any time, so the latest few are kept on. */
enum { MAX_KEPT_UNCLAIMED = 16 };

/* Anyone may connect to a public port, and must not be able to keep the sandbox's owner from running
 * commands. */
enum { MAX_PORT_CONNECTIONS = MAX_COMMANDS - 64 };

static size_t size_of_strings(string_list strings)
{
    size_t size = 0;

    FOR_EACH (text, strings)
        size += strlen(*text) + 1 + 4 * sizeof *text;
    return size;
}

static bool is_active(const struct command *command)
{
    return command->phase != COMMAND_ENDED || command_holds_output(command);
}

static bool check_room(const struct server *server, enum command_kind kind, size_t request_bytes,
                       struct session_end *end)
{
    const struct command *command = NULL;
    size_t active = 0;
    size_t to_ports = 0;

    TAILQ_FOREACH (command, &server->commands, of_server) {
        active += is_active(command);
        to_ports += is_active(command) && command->kind == COMMAND_PORT;
    }
    if (kind == COMMAND_PORT && to_ports >= MAX_PORT_CONNECTIONS)
        return refuse(end, SESSION_OVER_LIMIT, "the sandbox's ports have %d connections already",
                      MAX_PORT_CONNECTIONS);
    if (active >= MAX_COMMANDS)
        return refuse(end, SESSION_OVER_LIMIT,
                      "the sandbox runs %d commands, transfers and connections already", MAX_COMMANDS);
    if (server->held + request_bytes > MAX_HELD_BYTES)
        return refuse(end, SESSION_OVER_LIMIT,
                      "the sandbox's warden holds 64MiB of requests and unread output already");
    return server->last_number < UINT32_MAX ||
           refuse(end, SESSION_OVER_LIMIT, "the sandbox has run as many commands as one can");
}

/* Only the warden's ends do not block. */
static bool make_pipes(struct command *command, int stdio[3], struct error *err)
{
    struct source *ours[] = {&command->input, &command->outputs[0].pipe, &command->outputs[1].pipe};

    for (int stream = 0; stream < 3; stream++) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
            return fail_errno(err, "make a pipe for the command");
        ours[stream]->fd = ends[stream == STDIN_FILENO];
        stdio[stream] = ends[stream != STDIN_FILENO];
        if (fcntl(ours[stream]->fd, F_SETFL, O_NONBLOCK) < 0)
            return fail_errno(err, "make a pipe for the command");
    }
    return true;
}

static struct command *command_new(struct server *server, const struct session_request *request)
{
    struct command *command = needed(malloc(sizeof *command));
    const int64_t now = lifetime_clock(server);
    const bool has_timeout = request->timeout_ms > 0 && request->timeout_ms < INT64_MAX / 2;

    *command = (struct command){
        .kind = command_kind_of(request),
        .number = ++server->last_number,
        .tag = request->tag ? needed(strdup(request->tag)) : NULL,
        .started.has_terminal = request->terminal,
        .awaited = AWAIT_READY,
        .request = *request,
        .provenance = *server->init->provenance,
        .input = {SOURCE_INPUT, -1, command, 0},
        .typed.held = &server->held,
        .outputs = {{.pipe = {SOURCE_OUTPUT, -1, command, 0}}, {.pipe = {SOURCE_ERRORS, -1, command, 0}}},
        .backlog.held = &server->held,
        .content = hasher_begin(),
        .started_ms = now,
        .timeout_ms = has_timeout ? now + (int64_t)request->timeout_ms : NEVER,
        .kill_due_ms = NEVER,
        .grace_due_ms = NEVER,
        .show_held_ms = NEVER,
        .oom_kills_before = server->warden->memory.kills,
        .overruns_before = server->warden->disk.state.overruns,
        .stopped_by = LIMITS,
    };
    if (command->kind == COMMAND_PROGRAM) {
        command->oom_kills_before = cgroup_read_oom_kills(server->warden->cgroup);
        command->refused_forks_before = cgroup_read_refused_forks(server->warden->cgroup);
    }
    TAILQ_INIT(&command->clients);
    TAILQ_INSERT_HEAD(&server->commands, command, of_server);
    return command;
}

void command_free(struct server *server, struct command *command)
{
    command_close_input(server, command);
    FOR_EACH_IN_ARRAY (output, command->outputs)
        source_close(server->epoll, &output->pipe);
    queue_clear(&command->backlog);
    arena_free(&command->arena);
    TAILQ_REMOVE(&server->commands, command, of_server);
    arena_free(&command->context_arena);
    free(command->tag);
    free(command);
}

/* An operation that names no user is root's, whatever the image says. */
static const char *choose_user(const struct server *server, const struct command *command)
{
    const char *asked = command->request.user;
    const char *images = server->record.user;

    if (text_equal(asked, DEFAULT_USER))
        return images ? images : "user";
    return asked || command->kind != COMMAND_PROGRAM ? asked : images;
}

static void ask_agent(struct server *server, struct command *command, int stdio[3])
{
    const struct session_request *request = &command->request;
    const struct run_request run = {
        .args = request->args,
        .env = request->env,
        .user = choose_user(server, command),
        .cwd = request->cwd ? request->cwd : server->record.workdir,
        .is_operation = command->kind != COMMAND_PROGRAM,
        .is_context = request->ask == ASK_CONTEXT_START,
        .terminal = request->terminal,
        .rows = request->rows,
        .columns = request->columns,
        .max_file_bytes = {.set = server->warden->disk.state.full, .value = 0},
    };

    agent_run(&server->agent, command->number, &run, stdio);
}

bool command_start(struct server *server, struct client *client, struct arena *arena,
                   const struct session_request *request, struct session_end *end)
{
    const size_t request_bytes = size_of_strings(request->args) + size_of_strings(request->env);
    int stdio[3] = {-1, -1, -1};

    commands_forget(server);
    if (client && !(check_room(server, command_kind_of(request), request_bytes, end) &&
                    disk_admits(server, request, end)))
        return false;

    /* A denial from before now is not this command's. */
    denials_hear(server);

    struct command *command = command_new(server, request);
    if (!make_pipes(command, stdio, &end->error)) {
        FOR_EACH_IN_ARRAY (fd, stdio)
            fd_close(fd);
        command_free(server, command);
        end->status = SESSION_FAILED;
        return false;
    }
    command->arena = *arena;
    *arena = (struct arena){0};
    command->provenance.api_key =
        client && *client->caller.key ? arena_strdup(&command->arena, client->caller.key) : NULL;
    server->held += command->request_bytes = request_bytes;
    if (!request->has_stdin && !request->terminal)
        command_close_input(server, command);
    disk_watch_set_at_rest(&server->warden->disk, false);
    ask_agent(server, command, stdio);
    if (!client)
        return true;
    client_join(client, command);
    client->hears_output = client->sends_input = true;
    client->owns_command = !request->detached;
    return true;
}

/* A process that has exited in time may still be waiting for a slow client, which is no fault of its own. */
static void time_out(struct server *server, struct command *command)
{
    command->timeout_ms = NEVER;
    if (command->phase == COMMAND_EXITED)
        command_read_rest(server, command);
    if (command->phase == COMMAND_EXITED && !command_holds_output(command))
        return;
    command_stop(
        server, command,
        (struct stated_ending){
            .ending = ENDING_TIMEOUT,
            .reason = arena_format(&command->arena, "its timeout of %s ran out",
                                   quantity_format(command->request.timeout_ms, UNIT_DURATION).text)});
}

/* A terminal has shown all by the time that its process is reported dead. */
static void see_out(struct server *server, struct command *command, int64_t now)
{
    if (command->request.leaves_background && command->grace_due_ms == NEVER)
        command->grace_due_ms = now + BACKGROUND_GRACE_MS;
    if (command_holds_output(command) && !command->end.signal && !command->request.terminal &&
        !signals_contain(command->signals_sent, SIGKILL) && now < command->grace_due_ms)
        return;
    command_read_rest(server, command);
    command_end(server, command);
}

int64_t command_advance(struct server *server, struct command *command)
{
    if (!is_active(command))
        return NEVER;

    const int64_t now = lifetime_clock(server);
    if (now >= command->timeout_ms)
        time_out(server, command);
    if (command->context)
        cell_advance(server, command);
    if (now >= command->show_held_ms)
        command_show_echo(server, command);
    if (command->phase == COMMAND_EXITED)
        see_out(server, command, now);
    if (now >= command->kill_due_ms)
        warden_end(server->warden,
                   (struct stated_ending){ENDING_FAILED, "its agent did not confirm the kill of a command",
                                          "backend"});

    /* The agent may confirm a kill only after the last of the output, so a slow client must not hold that up.
     */
    const bool may_read = command->kill_due_ms != NEVER || command_has_room(command);
    const bool rests = now < command->rest_until_ms;
    const bool is_read = command->phase != COMMAND_STARTING && !rests && may_read;
    FOR_EACH_IN_ARRAY (output, command->outputs)
        source_watch(server->epoll, &output->pipe, is_read ? EPOLLIN : 0);
    source_watch(server->epoll, &command->input, command->typed.first ? EPOLLOUT : 0);

    const int64_t due_ms = MIN(MIN(command->timeout_ms, command->kill_due_ms), command->grace_due_ms);
    return MIN(MIN(due_ms, command->show_held_ms), rests ? command->rest_until_ms : NEVER);
}

bool command_is_listed_context(const struct command *command)
{
    return command->context && command->context->id && command->end.status == SESSION_DONE;
}

/* `unclaimed` counts those that are kept past their time. */
static bool is_kept(const struct command *command, int64_t now, size_t *unclaimed)
{
    const bool is_program = command->kind == COMMAND_PROGRAM;
    const bool is_unclaimed =
        is_program && !command->context && command->request.detached && !command->was_heard;

    return (is_program || command->request.detached) && command->started.pid > 0 &&
           (now - command->ended_ms < KEPT_MS || (is_unclaimed && ++*unclaimed <= MAX_KEPT_UNCLAIMED));
}

void commands_forget(struct server *server)
{
    const int64_t now = clock_now_ms();
    size_t kept = 0;
    size_t heard = 0;
    size_t unclaimed = 0;

    for (struct command *command = TAILQ_FIRST(&server->commands), *next = NULL; command; command = next) {
        next = TAILQ_NEXT(command, of_server);
        if (command_is_listed_context(command))
            continue;
        if (!is_active(command) && (!is_kept(command, now, &unclaimed) ||
                                    (command->was_heard && ++heard > MAX_KEPT_HEARD) || ++kept > MAX_KEPT))
            command_free(server, command);
    }
}

/* Pids and tags can be used again, so one that runs comes before one that has ended. */
struct command *command_find(struct server *server, const struct session_request *request)
{
    struct command *command = NULL;
    struct command *ended = NULL;

    commands_forget(server);
    TAILQ_FOREACH (command, &server->commands, of_server) {
        if (command->phase == COMMAND_STARTING || command->context ||
            (command->kind != COMMAND_PROGRAM && !command->request.detached) ||
            (request->pid ? command->started.pid != request->pid : !text_equal(command->tag, request->tag)))
            continue;
        if (command->phase != COMMAND_ENDED)
            return command;
        if (!ended && is_kept(command, clock_now_ms(), &(size_t){0}))
            ended = command;
    }
    return ended;
}
