/* Signals a command, and kills one that has to end. */
#include "libcontainer-c/session/server/internal.h"

#include <signal.h>
#include <sys/param.h>

/* How long the agent has to confirm a kill. It shares the sandbox's CPUs on some back ends. */
enum { KILL_PATIENCE_MS = 10000 };

bool command_is_stopped(const struct command *command)
{
    return command->stated.reason || command->stopped_by != LIMITS;
}

/* Once the process has exited, only its group is left to signal, and no report will confirm that. */
void command_signal(struct server *server, struct command *command, int signal, bool to_group)
{
    const bool has_exited = command->phase == COMMAND_EXITED;

    link_send_number(&server->agent.link, to_group || has_exited ? FRAME_SIGNAL_GROUP : FRAME_SIGNAL,
                     command->number, signal);
    command->signals_sent |= SIGNAL_BIT(signal);
    if (signal == SIGKILL && !has_exited)
        command->kill_due_ms = MIN(command->kill_due_ms, lifetime_clock(server) + KILL_PATIENCE_MS);
}

/* An upload is first asked to end, so that it removes the part of its file that it has written. If it does
 * not, its timeout leads here again. */
static void kill_group(struct server *server, struct command *command)
{
    const bool asks = command->kind == COMMAND_UPLOAD && !signals_contain(command->signals_sent, SIGTERM);

    command_signal(server, command, asks ? SIGTERM : SIGKILL, true);
    if (asks)
        command->timeout_ms = lifetime_clock(server) + KILL_PATIENCE_MS;
}

void command_stop(struct server *server, struct command *command, struct stated_ending ending)
{
    if (command->phase == COMMAND_ENDED ||
        (command_is_stopped(command) && signals_contain(command->signals_sent, SIGKILL)))
        return;
    if (!command_is_stopped(command))
        command->stated = ending;
    kill_group(server, command);
}

void command_stop_at_cap(struct server *server, struct command *command, enum limit limit)
{
    command->caps_hit |= 1U << limit;
    server->warden->caps_hit |= 1U << limit;
    if (command->phase == COMMAND_ENDED || command_is_stopped(command))
        return;
    command->stopped_by = limit;
    kill_group(server, command);
}
