/* Acts on what the agent says about the commands. */
#include "libcontainer-c/session/server/internal.h"

#include "base/text.h"

#include <errno.h>

static enum session_status status_for(int code)
{
    switch (code) {
    case ERROR_PROGRAM_NOT_FOUND:
    case ERROR_PROGRAM_NOT_EXECUTABLE:
        return SESSION_NO_PROGRAM;
    case ERROR_NO_USER:
        return SESSION_NO_USER;
    case ERROR_NO_DIRECTORY:
    case E2BIG:
        return SESSION_INVALID;
    case ERROR_NO_PIDS:
        return SESSION_OVER_LIMIT;
    default:
        return SESSION_FAILED;
    }
}

/* Until now, nobody could attach but the client that asked for it. */
static void announce_start(struct command *command)
{
    struct client *client = TAILQ_FIRST(&command->clients);

    command->phase = COMMAND_RUNNING;
    if (!client || client->has_cell)
        return;
    client_send(client, SESSION_STARTED, &command->started, sizeof command->started);
    if (command->request.unattached && !command_is_stopped(command))
        client_answer(client, &(struct session_end){.status = SESSION_DONE});
}

/* A command that was killed this early has an ending like any other, which a client expects after its start.
 */
static void fail_to_start(struct server *server, struct command *command, const struct error *why)
{
    struct session_end *end = &command->end;

    if (command_is_stopped(command) && command->phase == COMMAND_STARTING)
        announce_start(command);
    if (!command_is_stopped(command)) {
        refuse(end, status_for(why->code), "%s",
               redact_text(&command->arena, server->warden->plan->secrets, why->message));
        end->error.code = why->code;
    }
    if (why->code == ERROR_NO_PIDS)
        text_format(end->key, sizeof end->key, "%s", limit_key(LIMIT_PIDS)->name);
    command->started.pid = 0;
    command_end(server, command);
}

/* What cannot be recorded does not run. */
static void release(struct server *server, struct command *command, const struct report *report)
{
    struct error err = {0};

    if (command_is_stopped(command) || !command_record_start(server, command, report->code.hex, &err)) {
        err.code = 0;
        fail_to_start(server, command, &err);
        return;
    }
    command->started.pid = report->pid;
    command->awaited = AWAIT_STARTED;
    link_send_number(&server->agent.link, FRAME_START, command->number, 1);
}

/* A command that dies with its sandbox is left running here, so that its clients get the sandbox's ending. */
static bool sandbox_is_dying(const struct server *server)
{
    const struct backend_child *init = server->warden->child;
    int status = 0;

    return signals_contain(store_noted_signals(&server->init->sandbox->container), SIGKILL) ||
           pidfd_await(init->pidfd, 0) || process_is_exiting(init->pid, &status);
}

/* A short program can be dead before the agent has seen it start. */
static void note_exit(struct server *server, struct command *command, const struct report *report)
{
    command->end.exit_code = report->exit_status;
    command->end.signal = report->signal;
    command->kill_due_ms = NEVER;
    if (report->signal == SIGKILL && sandbox_is_dying(server))
        return;
    if (command->awaited == AWAIT_STARTED)
        announce_start(command);
    if (command->phase == COMMAND_STARTING)
        fail_to_start(server, command, &(struct error){.message = "the process died before it could start"});
    else
        command->phase = COMMAND_EXITED;
}

static void hear_report(struct server *server, struct command *command, const struct report *report)
{
    const enum limit limit = report->kind == FRAME_OUT_OF_MEMORY ? LIMIT_MEMORY : LIMIT_PIDS;

    switch (report->kind) {
    case FRAME_READY:
        release(server, command, report);
        break;
    case FRAME_STARTED:
        announce_start(command);
        break;
    case FRAME_FAILED:
    case FRAME_EXEC_FAILED:
        fail_to_start(server, command, &report->error);
        break;
    case FRAME_OUT_OF_MEMORY:
    case FRAME_OUT_OF_PIDS:
        command->caps_hit |= 1U << limit;
        server->warden->caps_hit |= 1U << limit;
        break;
    case FRAME_EXITED:
        note_exit(server, command, report);
        break;
    default:
        break;
    }
}

/* Returns whether the frame keeps to the protocol. */
static bool hear_frame(struct server *server, const struct frame *frame)
{
    struct command *command = NULL;
    struct report report;

    TAILQ_FOREACH (command, &server->commands, of_server)
        if (command->number == frame->header.process)
            break;
    if (!command || command->phase >= COMMAND_EXITED)
        return true;
    if (!report_read(frame, &command->awaited, &report))
        return false;
    hear_report(server, command, &report);
    return true;
}

void reports_hear(struct server *server)
{
    enum link_result result = LINK_EMPTY;
    struct frame frame;

    if (!link_receive(&server->agent.link)) {
        server->agent_lost_ms = clock_now_ms();
        return;
    }
    while ((result = link_take(&server->agent.link, &frame)) == LINK_FRAME && hear_frame(server, &frame))
        continue;
    if (result != LINK_EMPTY)
        warden_end(server->warden,
                   (struct stated_ending){ENDING_FAILED, "its agent broke the protocol", "backend"});
}
