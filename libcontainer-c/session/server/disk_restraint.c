/* Keeps the sandbox's processes in step with the disk watcher: while the sandbox is full they are restrained,
 * by an operation that the warden asks for itself, and afterwards they are let go. */
#include "libcontainer-c/session/server/internal.h"

#include "libcontainer-c/protocol/operation.h"

/* Growth that follows the last restraint within this time shows that it missed the culprit. */
enum { AGAIN_MS = 2000 };

static struct command *find_operation(struct server *server)
{
    struct command *command = NULL;

    TAILQ_FOREACH (command, &server->commands, of_server)
        if (command->number == server->restraint.command)
            break;
    return command;
}

static const char *choose_reason(const struct server *server)
{
    const struct disk_state *state = &server->warden->disk.state;
    const struct restraint *restraint = &server->restraint;

    if (!state->full)
        return RESTRAIN_NO_MORE;
    if (restraint->holds && clock_now_ms() - restraint->ended_ms < AGAIN_MS)
        return RESTRAIN_AGAIN;
    return state->limit == LIMIT_SCRATCH ? RESTRAIN_BYTES : RESTRAIN_FILES;
}

static void start_operation(struct server *server)
{
    OWNED_ARENA arena = {0};
    struct restraint *restraint = &server->restraint;
    struct session_request request = {.ask = ASK_OPERATE, .cwd = "/"};
    struct session_end end = {0};

    LIST_PUSH(&arena, request.args, OPERATION_RESTRAIN);
    LIST_PUSH(&arena, request.args, choose_reason(server));
    restraint->holds = server->warden->disk.state.full;
    restraint->overruns = server->warden->disk.state.overruns;
    restraint->has_failed = !command_start(server, NULL, &arena, &request, &end);
    restraint->command = restraint->has_failed ? 0 : server->last_number;
    restraint->last_number = server->last_number;
}

/* An operation can fail, as at the cap on processes. It is tried again with the next command or overrun, and
 * not by a timer. One that is out of date is killed at once, or it would restrain the commands that follow a
 * deletion. */
void restraint_advance(struct server *server)
{
    const struct disk_state *state = &server->warden->disk.state;
    struct restraint *restraint = &server->restraint;
    struct command *operation = restraint->command ? find_operation(server) : NULL;

    if (state->overruns > 0)
        server->warden->caps_hit |= 1U << state->limit;
    if (operation && operation->phase != COMMAND_ENDED) {
        if (restraint->holds != state->full)
            command_stop(server, operation, (struct stated_ending){ENDING_KILLED, "it is out of date", NULL});
        return;
    }
    if (restraint->command) {
        restraint->has_failed = !operation || operation->end.status != SESSION_DONE;
        restraint->ended_ms = clock_now_ms();
        restraint->command = 0;
    }
    if (!server->record.paused &&
        (restraint->holds != state->full || (state->full && restraint->overruns != state->overruns) ||
         (restraint->has_failed && restraint->last_number != server->last_number)))
        start_operation(server);
}
