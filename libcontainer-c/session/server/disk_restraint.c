/* Keeps the sandbox's processes in step with the disk watcher. While the sandbox is full, the warden runs an
 * operation of its own that restrains them, and tells it of each overrun. */
#include "libcontainer-c/session/server/internal.h"

#include "libcontainer-c/protocol/operation.h"

static struct command *find_operation(struct server *server)
{
    struct command *command = NULL;

    TAILQ_FOREACH (command, &server->commands, of_server)
        if (command->number == server->restraint.command)
            break;
    return command;
}

static struct command *start_operation(struct server *server)
{
    OWNED_ARENA arena = {0};
    struct session_request request = {.ask = ASK_OPERATE, .cwd = "/", .has_stdin = true};
    struct session_end end = {0};

    LIST_PUSH(&arena, request.args, OPERATION_RESTRAIN);

    const bool started = command_start(server, NULL, &arena, &request, &end);
    server->restraint = (struct restraint){.command = started ? server->last_number : 0,
                                           .must_let_go = true,
                                           .overruns = server->warden->disk.state.overruns,
                                           .last_number = server->last_number};
    return started ? find_operation(server) : NULL;
}

/* Returns the operation if it still runs. */
static struct command *check_operation(struct server *server)
{
    struct restraint *restraint = &server->restraint;
    struct command *operation = restraint->command ? find_operation(server) : NULL;

    if (operation && operation->phase != COMMAND_ENDED)
        return operation;
    if (operation && operation->end.status == SESSION_DONE)
        *restraint = (struct restraint){0};
    restraint->command = 0;
    return NULL;
}

/* The operation can fail, as at the cap on processes, and the workload can kill it. It is then started again
 * with the next command or overrun, and not by a timer. */
void restraint_advance(struct server *server)
{
    const struct disk_state *state = &server->warden->disk.state;
    struct restraint *restraint = &server->restraint;
    struct command *operation = check_operation(server);
    bool has_news = restraint->overruns != state->overruns;

    if (state->overruns > 0)
        server->warden->caps_hit |= 1U << state->limit;
    if (!operation && (state->full || restraint->must_let_go) && !server->record.paused &&
        (has_news || restraint->last_number != server->last_number)) {
        operation = start_operation(server);
        has_news = true;
    }
    if (!operation || operation->input.fd < 0)
        return;
    restraint->overruns = state->overruns;
    if (!state->full)
        command_close_input(server, operation);
    else if (has_news && !operation->typed.first)
        command_take_input(server, operation,
                           &(char){state->limit == LIMIT_SCRATCH ? OVERRUN_BYTES : OVERRUN_FILES}, 1);
}
