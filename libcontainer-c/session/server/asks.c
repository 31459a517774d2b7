/* What the server does for each kind of request. */
#include "libcontainer-c/session/server/internal.h"

#include "base/text.h"

#include <fcntl.h>
#include <string.h>

/* Requests would otherwise pile up for an agent that has stopped reading. */
enum { MAX_UNSENT_BYTES = 2 * MAX_SESSION_REQUEST_BYTES };

struct ask {
    struct server *server;
    struct client *client;
    struct arena *arena;
    const struct session_request *request;
    struct command *command; /* the one that the request names, if it names one */
    struct session_end end;
};

/* For a call that has left its error in the end. */
static bool fail_with(struct ask *ask, enum session_status status)
{
    ask->end.status = status;
    return false;
}

static bool answer_with(struct ask *ask, struct bytes json)
{
    client_send(ask->client, SESSION_STDOUT, json.data, json.length);
    return true;
}

static bool run(struct ask *ask)
{
    return command_start(ask->server, ask->client, ask->arena, ask->request, &ask->end);
}

static bool attach(struct ask *ask)
{
    struct command *command = ask->command;

    client_send(ask->client, SESSION_STARTED, &command->started, sizeof command->started);
    command_give_backlog(command, ask->client);
    if (command->phase == COMMAND_ENDED) {
        ask->end = command->end;
        command->was_heard = true;
    } else {
        client_join(ask->client, command);
        ask->client->hears_output = ask->client->sends_input = true;
    }
    return true;
}

/* The last of the output comes with the process's end, so that a client that polls learns of a failure. */
static bool take_output(struct ask *ask)
{
    struct command *command = ask->command;

    command_give_backlog(command, ask->client);
    if (command->phase == COMMAND_ENDED)
        ask->end = command->end;
    ask->end.dropped_bytes = command->end.dropped_bytes;
    return true;
}

static bool write_input(struct ask *ask)
{
    if (!ask->command->request.has_stdin && !ask->command->request.terminal)
        return refuse(&ask->end, SESSION_INVALID, "the process was started without standard input");
    client_join(ask->client, ask->command);
    ask->client->sends_input = true;
    return true;
}

static bool send_signal(struct ask *ask)
{
    command_signal(ask->server, ask->command, (int)ask->request->number, ask->request->to_group);
    return true;
}

static bool resize(struct ask *ask)
{
    if (!ask->command->request.terminal)
        return refuse(&ask->end, SESSION_INVALID, "the process has no terminal");
    link_send_number(&ask->server->agent.link, FRAME_WINDOW, ask->command->number,
                     (int64_t)ask->request->rows << 16 | ask->request->columns);
    return true;
}

static bool list_commands(struct ask *ask)
{
    const struct command *command = NULL;
    command_list commands = {0};

    TAILQ_FOREACH_REVERSE (command, &ask->server->commands, command_queue, of_server)
        if (command->kind == COMMAND_PROGRAM && !command->context &&
            (command->phase == COMMAND_RUNNING || command->phase == COMMAND_EXITED))
            LIST_PUSH(ask->arena, commands,
                      (struct command_summary){command->started.pid, command->request.args,
                                               command->request.env, command->request.cwd, command->tag});

    const struct bytes json = schema_format(ask->arena, &command_list_schema, &commands);
    if (ask->server->held + json.length > MAX_HELD_BYTES)
        return refuse(&ask->end, SESSION_OVER_LIMIT, "the warden has no room for the list of commands");
    return answer_with(ask, json);
}

static bool start_context(struct ask *ask)
{
    return context_start(ask->server, ask->client, ask->request, &ask->end);
}

static bool remove_context(struct ask *ask)
{
    return context_retire(ask->server, ask->request->tag, &ask->end);
}

static bool list_contexts(struct ask *ask)
{
    return answer_with(ask, contexts_describe(ask->arena, ask->server));
}

static bool run_cell(struct ask *ask)
{
    return context_take_cell(ask->server, ask->client, ask->request, &ask->end);
}

static bool give_metrics(struct ask *ask)
{
    return answer_with(ask, metrics_describe(ask->arena, ask->server));
}

static bool show(struct ask *ask)
{
    return answer_with(ask, lifetime_describe(ask->arena, ask->server));
}

static bool pause_sandbox(struct ask *ask)
{
    if (ask->server->record.paused)
        return refuse(&ask->end, SESSION_PAUSED, "the sandbox is paused already");
    return lifetime_pause(ask->server, &ask->end.error) ? show(ask) : fail_with(ask, SESSION_FAILED);
}

static bool resume(struct ask *ask)
{
    ask->end.was_paused = ask->server->record.paused;
    return lifetime_resume(ask->server, ask->request->timeout_ms, &ask->end.error)
               ? show(ask)
               : fail_with(ask, SESSION_FAILED);
}

static bool set_timeout(struct ask *ask)
{
    return lifetime_set_timeout(ask->server, ask->request->timeout_ms, &ask->end.error)
               ? show(ask)
               : fail_with(ask, SESSION_FAILED);
}

static bool save_and_show(struct ask *ask)
{
    return lifetime_save(ask->server, &ask->end.error) ? show(ask) : fail_with(ask, SESSION_FAILED);
}

static bool start_forward(struct ask *ask)
{
    struct port_forward ports = {ask->request->host_port, ask->request->number};

    return forward_add(ask->server, &ports, &ask->end.error) ? save_and_show(ask)
                                                             : fail_with(ask, SESSION_INVALID);
}

static bool stop_forward(struct ask *ask)
{
    return forward_remove(ask->server, ask->request->host_port, &ask->end.error)
               ? save_and_show(ask)
               : fail_with(ask, SESSION_INVALID);
}

static bool review(struct ask *ask)
{
    return reviews_start(ask->server, ask->client, ask->request, &ask->end);
}

static bool destroy(struct ask *ask)
{
    ask->client->phase = CLIENT_DESTROYING;
    warden_end(ask->server->warden, (struct stated_ending){ENDING_KILLED, "it was destroyed", NULL});
    return true;
}

static bool own(struct ask *ask)
{
    ask->client->phase = CLIENT_WORKING;
    ask->client->owns_sandbox = true;
    return true;
}

static bool order_snapshot(struct ask *ask)
{
    return snapshots_order(ask->client, ask->request, &ask->end.error) || fail_with(ask, SESSION_INVALID);
}

static bool give_recipe(struct ask *ask)
{
    struct bytes text;

    return recipe_describe(ask->arena, ask->server, false, &text, &ask->end.error)
               ? answer_with(ask, text)
               : fail_with(ask, SESSION_INVALID);
}

static bool hand_over(struct ask *ask)
{
    struct server *server = ask->server;

    if (server->copier.channel.fd >= 0)
        return refuse(&ask->end, SESSION_INVALID, "a snapshot of the sandbox is being taken: try again");
    server->successor = fcntl(ask->client->socket.fd, F_DUPFD_CLOEXEC, 0);
    if (server->successor < 0)
        return refuse(&ask->end, SESSION_FAILED, "the sandbox's warden has no descriptor left");
    ask->client->phase = CLIENT_DESTROYING;
    warden_end(server->warden, (struct stated_ending){ENDING_KILLED, "it was rewound to a snapshot", NULL});
    return true;
}

static bool check_key(const struct server *server, const char *key, struct session_end *end)
{
    FOR_EACH_IN_ARRAY (revoked, server->revoked)
        if (*key && text_equal(*revoked, key))
            return refuse(end, SESSION_FORBIDDEN, "the API key was revoked");
    return true;
}

/* The launcher hands out no more connections for the key. The list is for those that are on their way here,
 * so it need hold only the latest keys. */
static bool revoke_key(struct ask *ask)
{
    struct server *server = ask->server;
    struct client *client = NULL;
    struct session_end end = {0};

    text_format(server->revoked[server->revocations++ % MAX_REVOKED_KEYS], KEY_ID_BYTES, "%s",
                ask->request->tag);
    TAILQ_FOREACH (client, &server->clients, of_server) {
        if (client == ask->client || check_key(server, client->caller.key, &end))
            continue;

        /* An end must not follow a gap in the output, and the client's command goes as if it had hung up. */
        if (!client->outbox.first && client->phase < CLIENT_ANSWERED)
            client_send(client, SESSION_END, &end, sizeof end);
        client->phase = CLIENT_GONE;
    }
    return true;
}

static const struct handling {
    bool (*serve)(struct ask *ask); /* NULL if there is no more to do */
    bool is_work;                   /* the sandbox must run for it */
    bool stays;                     /* its connection stays open for long */
    enum { NAMES_NONE, NAMES_RUNNING, NAMES_ANY } names;
} handlings[SESSION_ASKS] = {
    [ASK_RUN] = {run, true, true, NAMES_NONE},
    [ASK_OPERATE] = {run, true, true, NAMES_NONE},
    [ASK_ATTACH] = {attach, true, true, NAMES_ANY},
    [ASK_TAKE_OUTPUT] = {take_output, true, false, NAMES_ANY},
    [ASK_WRITE] = {write_input, true, true, NAMES_RUNNING},
    [ASK_SIGNAL] = {send_signal, true, false, NAMES_RUNNING},
    [ASK_RESIZE] = {resize, true, false, NAMES_RUNNING},
    [ASK_COMMANDS] = {.serve = list_commands, .is_work = true},
    [ASK_METRICS] = {.serve = give_metrics},
    [ASK_SHOW] = {.serve = show},
    [ASK_PAUSE] = {.serve = pause_sandbox},
    [ASK_RESUME] = {.serve = resume},
    [ASK_SET_TIMEOUT] = {.serve = set_timeout},
    [ASK_FORWARD] = {.serve = start_forward},
    [ASK_STOP_FORWARD] = {.serve = stop_forward},
    [ASK_CONTEXT_START] = {.serve = start_context, .is_work = true},
    [ASK_CONTEXT_RESTART] = {.serve = start_context, .is_work = true},
    [ASK_CONTEXT_REMOVE] = {.serve = remove_context, .is_work = true},
    [ASK_CONTEXTS] = {.serve = list_contexts, .is_work = true},
    [ASK_CELL] = {.serve = run_cell, .is_work = true, .stays = true},
    [ASK_SNAPSHOT] = {.serve = order_snapshot, .stays = true},
    [ASK_PARK] = {.serve = order_snapshot, .stays = true},
    [ASK_RECIPE] = {.serve = give_recipe},
    [ASK_HAND_OVER] = {.serve = hand_over},
    [ASK_DIFF] = {.serve = review},
    [ASK_APPLY] = {.serve = review},
    [ASK_HEALTH] = {.is_work = true},
    [ASK_DESTROY] = {.serve = destroy},
    [ASK_REVOKE] = {.serve = revoke_key},
    [ASK_OWN] = {.serve = own},
};

static bool find_command(struct ask *ask, const struct handling *handling)
{
    const struct session_request *request = ask->request;

    ask->command = command_find(ask->server, request);
    if (ask->command && (handling->names == NAMES_ANY || ask->command->phase != COMMAND_ENDED))
        return true;
    return request->pid ? refuse(&ask->end, SESSION_NO_PROCESS, "no command has the pid %u", request->pid)
                        : refuse(&ask->end, SESSION_NO_PROCESS, "no process has that tag");
}

static bool admit(struct ask *ask, const struct handling *handling)
{
    struct server *server = ask->server;
    struct session_end *end = &ask->end;

    if (!check_key(server, ask->client->caller.key, end))
        return false;
    if (!rights_allow(&ask->client->caller, ask->request))
        return refuse(end, SESSION_FORBIDDEN, "the caller's credentials do not allow this request");
    if (!request_check(ask->request, &end->error))
        return fail_with(ask, SESSION_INVALID);
    if (handling->stays && server->client_count > MAX_CLIENTS)
        return refuse(end, SESSION_OVER_LIMIT, "the sandbox has %d connections already", MAX_CLIENTS);
    if (!handling->is_work)
        return true;
    if (server->agent.link.queue.count > MAX_UNSENT_BYTES)
        return refuse(end, SESSION_OVER_LIMIT, "the sandbox's agent has yet to read earlier requests");
    metrics_note_activity(server);
    return lifetime_wake(server, end) && (handling->names == NAMES_NONE || find_command(ask, handling));
}

void ask_serve(struct server *server, struct client *client, struct arena *arena,
               const struct session_request *request)
{
    const struct handling *handling = &handlings[request->ask];
    struct ask ask = {.server = server, .client = client, .arena = arena, .request = request};

    if (admit(&ask, handling) && handling->serve)
        handling->serve(&ask);
    if (client->phase < CLIENT_WORKING)
        client_answer(client, &ask.end);
}
