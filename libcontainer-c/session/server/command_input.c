/* Writes clients' input to a command, and hashes it for the audit log. */
#include "libcontainer-c/session/server/internal.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

void command_close_input(struct server *server, struct command *command)
{
    queue_clear(&command->typed);
    source_close(server->epoll, &command->input);
}

/* The clients that only write are there to learn whether their input arrived. */
static void lose_input(struct server *server, struct command *command)
{
    struct session_end end = {0};

    refuse(&end, SESSION_INVALID, "the process's standard input is closed");
    command_close_input(server, command);
    for (struct client *client = TAILQ_FIRST(&command->clients), *next = NULL; client; client = next) {
        next = TAILQ_NEXT(client, of_command);
        if (!client->hears_output && !client->has_cell)
            client_answer(client, &end);
    }
}

/* Returns how much the pipe took, or -1 if it has no reader any more. */
static ssize_t put(struct command *command, const char *bytes, size_t length)
{
    const ssize_t wrote = write(command->input.fd, bytes, length);

    if (wrote < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -1;
    if (command->kind == COMMAND_PROGRAM || command->kind == COMMAND_UPLOAD) {
        hasher_add(&command->content, bytes, (size_t)wrote);
        command->content_bytes += (uint64_t)wrote;
    }
    return wrote;
}

void command_take_input(struct server *server, struct command *command, const char *bytes, size_t length)
{
    const ssize_t wrote = put(command, bytes, length);

    if (wrote < 0)
        lose_input(server, command);
    else if ((size_t)wrote < length)
        queue_push(&command->typed, SESSION_INPUT, bytes + wrote, length - (size_t)wrote);
}

void command_flush_input(struct server *server, struct command *command)
{
    const struct chunk *chunk = command->typed.first;
    const ssize_t wrote = put(command, chunk->bytes + chunk->start, chunk->end - chunk->start);

    if (wrote < 0)
        lose_input(server, command);
    else
        queue_consume(&command->typed, (size_t)wrote);
}
