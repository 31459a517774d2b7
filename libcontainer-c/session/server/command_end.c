/* Names a command's ending, records it, and tells its clients. */
#include "libcontainer-c/session/server/internal.h"

#include "base/log.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum { BLAME_MS = 5000 };

/* The host's kernel does not say whom it has killed, but one kill can end only one command. A guest's kernel
 * is asked by the agent. */
static bool ran_out_of_memory(struct server *server, struct command *command)
{
    const struct memory_watch *watch = &server->warden->memory;

    if (command->end.exit_code != KILLED_STATUS || signals_contain(command->signals_sent, SIGKILL))
        return false;
    if (command->caps_hit & 1U << LIMIT_MEMORY)
        return true;

    const uint64_t kills = watch->cgroup ? cgroup_read_oom_kills(watch->cgroup) : 0;
    const uint64_t next = MAX(server->oom_kills_claimed, command->oom_kills_before) + 1;
    if (next > kills || (kills == watch->kills && clock_now_ms() - watch->killed_ms > BLAME_MS))
        return false;
    server->oom_kills_claimed = next;
    command->caps_hit |= 1U << LIMIT_MEMORY;
    return true;
}

/* The host's kernel counts these for the whole sandbox, so every command that was running is told. */
static void note_survived_caps(const struct server *server, struct command *command)
{
    const struct cgroup *cgroup = server->warden->cgroup;

    if (command->kind != COMMAND_PROGRAM)
        return;
    if (cgroup_read_oom_kills(cgroup) > MAX(server->oom_kills_claimed, command->oom_kills_before))
        command->caps_hit |= 1U << LIMIT_MEMORY;
    if (cgroup_read_refused_forks(cgroup) > command->refused_forks_before)
        command->caps_hit |= 1U << LIMIT_PIDS;
}

/* A program sees a refused fork, and may get over it. But the death of a child can go unnoticed, as it does
 * at the start of a pipeline. */
static void explain_survived_caps(struct command *command)
{
    struct session_end *end = &command->end;

    if (command->kind != COMMAND_PROGRAM || *end->error.message || command->signals_sent)
        return;
    if (command->caps_hit & 1U << LIMIT_MEMORY)
        fail(&end->error, "memory limit reached, and a process was killed (%s)",
             limit_key(LIMIT_MEMORY)->name);
    else if (command->caps_hit & 1U << LIMIT_PIDS && end->exit_code != 0)
        fail(&end->error, "process limit reached, past which no process or thread can start (%s)",
             limit_key(LIMIT_PIDS)->name);
}

/* A command that exits by itself just before it is killed is still reported as killed, so that its caller is
 * told the same whoever wins that race. */
static struct outcome name_ending(struct server *server, struct command *command)
{
    struct session_end *end = &command->end;
    struct outcome outcome = {.wall_ms = SOME(lifetime_clock(server) - command->started_ms),
                              .output_bytes = SOME((int64_t)command->output_bytes)};

    if (command_is_stopped(command)) {
        end->signal = SIGKILL;
        end->exit_code = KILLED_STATUS;
    }

    struct ending_facts facts = {
        .status = end->exit_code,
        .signal = end->signal,
        .started = true,
        .failure = end->status == SESSION_DONE ? NULL : "it could not be started",
        .signals_from_kill = command->signals_sent,
        .stopped_by = command->stopped_by,
        .stated = command->stated,
        .out_of_memory = ran_out_of_memory(server, command),
    };
    memcpy(facts.limits, server->warden->plan->limits, sizeof facts.limits);
    ending_name(&command->arena, &facts, &outcome);
    note_survived_caps(server, command);
    for (enum limit limit = 0; limit < LIMITS; limit++)
        if (command->caps_hit & 1U << limit)
            LIST_PUSH(&command->arena, outcome.caps_hit, limit_name(limit));
    if (end->dropped_bytes > 0)
        LIST_PUSH(&command->arena, outcome.losses,
                  (struct loss){"output", "some was dropped, since no client took it", NULL});
    return outcome;
}

static void describe_operation(struct command *command, const struct outcome *outcome)
{
    struct session_end *end = &command->end;
    char *message = end->error.message;

    if (outcome->key) {
        refuse(end, command->stated.key ? SESSION_FORBIDDEN : SESSION_OVER_LIMIT, "%s", outcome->reason);
    } else if (outcome->ending != ENDING_EXITED) {
        refuse(end, SESSION_OPERATION, "%s", outcome->reason);
        end->error.code = end->timed_out ? ETIMEDOUT : ECANCELED;
    } else if (end->exit_code != 0) {
        if (text_ends_with(message, "\n"))
            message[strlen(message) - 1] = '\0';
        if (!*message)
            fail(&end->error, "%s", strerror(end->exit_code));
        end->status = SESSION_OPERATION;
        end->error.code = end->exit_code;
    } else if (end->dropped_bytes > 0 && !command->request.detached) {
        refuse(end, SESSION_OVER_LIMIT, "the warden had no room for the operation's output");
    }
}

static void describe(struct command *command, const struct outcome *outcome)
{
    struct session_end *end = &command->end;

    text_format(end->ending, sizeof end->ending, "%s", name_of(ending_names, (int)outcome->ending));
    if (end->status != SESSION_DONE)
        return;
    text_format(end->key, sizeof end->key, "%s", outcome->key ? outcome->key : "");
    end->timed_out = outcome->ending == ENDING_TIMEOUT;
    if (command->kind != COMMAND_PROGRAM)
        describe_operation(command, outcome);
    else if (command_is_stopped(command) || outcome->ending == ENDING_MEMORY)
        fail(&end->error, "%s", outcome->reason);
    text_make_printable(end->error.message);
}

/* A client that only writes has not failed if the process ended after the last of its input. */
static void tell_clients(struct command *command)
{
    struct session_end ended = {0};

    refuse(&ended, SESSION_NO_PROCESS, "the process has ended");
    for (struct client *client; (client = TAILQ_FIRST(&command->clients));) {
        const bool all_was_written = !command->typed.first;

        command->was_heard |= client->hears_output && client->phase != CLIENT_GONE;
        if (client->hears_output || client->has_cell)
            client_answer(client, &command->end);
        else if (all_was_written && client->phase != CLIENT_GONE)
            client_part(client);
        else
            client_answer(client, &ended);
    }
}

void command_end(struct server *server, struct command *command)
{
    struct session_end *end = &command->end;
    struct error err;

    command_release_held(server, command);
    denials_hear(server);
    end->left_background = command->kind == COMMAND_PROGRAM && end->status == SESSION_DONE && !end->signal &&
                           !command_is_stopped(command) && !command->request.terminal &&
                           command_holds_output(command);
    disk_note_end(server, command);

    struct outcome outcome = name_ending(server, command);
    describe(command, &outcome);
    disk_explain_end(server, command);
    explain_survived_caps(command);
    if (!command_record_end(server, command, &outcome, &err))
        refuse(end, SESSION_FAILED, "it has ended, but that could not be recorded: %s", err.message);
    tell_clients(command);
    link_send_number(&server->agent.link, FRAME_DROP, command->number, 0);
    command_close_input(server, command);
    if (!command->request.detached)
        queue_clear(&command->backlog);
    command->phase = COMMAND_ENDED;
    command->ended_ms = clock_now_ms();
    command->timeout_ms = command->kill_due_ms = command->grace_due_ms = command->show_held_ms = NEVER;
    command->request = (struct session_request){.detached = command->request.detached};
    server->held -= command->request_bytes;
    arena_free(&command->arena);
}

void command_abandon(struct server *server, struct command *command)
{
    struct error err;

    if (command->phase != COMMAND_STARTING)
        command_read_rest(server, command);
    if (!command_is_stopped(command))
        command->stated = (struct stated_ending){ENDING_KILLED, "its sandbox ended", NULL};

    struct outcome outcome = name_ending(server, command);
    command->end.status = SESSION_SANDBOX_GONE;
    if (!command_record_end(server, command, &outcome, &err))
        log_warning("%s", err.message);
}
