/* Reads a command's output, counts it, keeps secrets out of it, and passes it to the clients or the backlog.
 */
#include "libcontainer-c/session/server/internal.h"

#include "base/text.h"
#include "libcontainer-c/protocol/cell.h"
#include "libcontainer-c/protocol/operation.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { OUTPUT, ERRORS };

/* The CPU time spent on discarding counts against no limit, so the server rests between such reads, and a
 * fast writer has to wait. */
enum { DISCARD_REST_MS = 20 };

/* How long a terminal's output is held back for looking like the start of a secret. */
enum { ECHO_DELAY_MS = 30 };

bool command_holds_output(const struct command *command)
{
    return command->outputs[OUTPUT].pipe.fd >= 0 || command->outputs[ERRORS].pipe.fd >= 0;
}

bool command_has_room(const struct command *command)
{
    const struct client *client = NULL;

    TAILQ_FOREACH (client, &command->clients, of_command)
        if (client->hears_output && client->outbox.first)
            return false;
    return true;
}

void command_give_backlog(struct command *command, struct client *client)
{
    for (const struct chunk *chunk; (chunk = command->backlog.first);) {
        client_send(client, chunk->kind, chunk->bytes, chunk->end);
        queue_consume(&command->backlog, chunk->end);
    }
}

static void rest(struct server *server, struct command *command)
{
    command->rest_until_ms = lifetime_clock(server) + DISCARD_REST_MS;
}

/* Backlogs get only half of the warden's room, so that they cannot keep new commands from starting. After a
 * gap nothing is added until a client has taken what came before it. */
static bool backlog_has_room(const struct server *server, struct command *command, size_t length)
{
    command->backlog_is_cut = (command->backlog_is_cut && command->backlog.first) ||
                              command->backlog.size + length > MAX_BACKLOG_BYTES ||
                              server->held + length > MAX_HELD_BYTES / 2;
    return !command->backlog_is_cut;
}

/* An outbox is empty here, except at the end of a command whose client has stopped reading. */
static void pass_on(struct server *server, struct command *command, int stream, const char *bytes,
                    size_t length)
{
    const enum session_kind kind = stream == OUTPUT ? SESSION_STDOUT : SESSION_STDERR;
    const bool server_is_full = server->held + length > MAX_HELD_BYTES;
    struct client *client = NULL;
    bool is_heard = false;
    bool is_dropped = false;

    TAILQ_FOREACH (client, &command->clients, of_command) {
        if (!client->hears_output || client->phase == CLIENT_GONE)
            continue;
        if (client->outbox.first && (server_is_full || client->outbox.size > MAX_OUTBOX_BYTES))
            is_dropped = true;
        else
            client_send(client, kind, bytes, length);
        is_heard |= client->phase != CLIENT_GONE;
    }
    if (!is_heard && backlog_has_room(server, command, length)) {
        queue_push(&command->backlog, kind, bytes, length);
    } else if (!is_heard || is_dropped) {
        command->end.dropped_bytes += length;
        rest(server, command);
    }
}

static void deliver(struct server *server, struct command *command, int stream, const char *bytes,
                    size_t length)
{
    char *message = command->end.error.message;
    const size_t used = strlen(message);

    if (length == 0)
        return;
    if (command->kind != COMMAND_PROGRAM && stream == ERRORS) {
        text_format(message + used, sizeof command->end.error.message - used, "%.*s", (int)length, bytes);
        if (used > 0)
            rest(server, command);
        return;
    }
    if (command->kind == COMMAND_DOWNLOAD) {
        hasher_add(&command->content, bytes, length);
        command->content_bytes += length;
    }
    pass_on(server, command, stream, bytes, length);
}

/* A download's path is named, without any secret that the path itself may hold. */
static void stop_for_secret(struct server *server, struct command *command)
{
    const string_list words = command->request.args;
    const char *reason = "it holds a granted secret, which may not leave";

    if (command->kind == COMMAND_DOWNLOAD && words.count > 1 && !command_is_stopped(command))
        reason = arena_format(&command->arena, "%.200s holds a granted secret, which may not leave",
                              redact_text(&command->arena, server->warden->plan->secrets, words.items[1]));
    command_stop(server, command, (struct stated_ending){ENDING_KILLED, reason, "secrets"});
}

/* A file must arrive as it is or not at all, so an operation whose output holds a secret fails. A port's
 * traffic is not searched, since holding bytes back would stall a conversation. */
static void filter(struct server *server, struct command *command, int stream, const char *bytes,
                   size_t length, bool at_end)
{
    const granted_list secrets = server->warden->plan->secrets;
    struct redactor *redactor = &command->outputs[stream].redactor;
    struct stream text = NO_STREAM;
    OWNED_ARENA arena = {0};

    if (secrets.count == 0 || (command->kind == COMMAND_PORT && stream == OUTPUT)) {
        deliver(server, command, stream, bytes, length);
        return;
    }

    /* What is held back at the output cap may be the start of a secret whose rest was cut off. */
    if (length == 0 && (redactor->length == 0 || command->stopped_by == LIMIT_OUTPUT))
        return;
    redactor_prepare(&command->arena, redactor);
    stream_append(&arena, &text, bytes, length);
    redactor_filter(&arena, redactor, secrets, &text, length, at_end);
    if (redactor->has_matched && command->kind != COMMAND_PROGRAM && stream == OUTPUT)
        stop_for_secret(server, command);
    else
        deliver(server, command, stream, text.buffer, text.end);
    if (command->request.terminal)
        command->show_held_ms = redactor->length > 0 ? lifetime_clock(server) + ECHO_DELAY_MS : NEVER;
}

/* Where a context's relay has cut a cell's output, what is held back may be the start of a secret too. */
static void filter_cells(struct server *server, struct command *command, int stream, const char *bytes,
                         size_t length, bool at_end)
{
    const char *cut = memmem(bytes, length, (char[]){(char)MARK, CODE_LIMIT}, 2);
    const size_t before = cut ? (size_t)(cut - bytes) : 0;

    if (cut) {
        filter(server, command, stream, bytes, before, false);
        command->outputs[stream].redactor.length = 0;
    }
    filter(server, command, stream, bytes + before, length - before, at_end);
}

void command_show_echo(struct server *server, struct command *command)
{
    const struct bytes shown =
        redactor_show_start(&command->outputs[OUTPUT].redactor, server->warden->plan->secrets);

    command->show_held_ms = NEVER;
    deliver(server, command, OUTPUT, shown.data, shown.length);
}

void command_release_held(struct server *server, struct command *command)
{
    filter(server, command, OUTPUT, "", 0, true);
    filter(server, command, ERRORS, "", 0, true);
}

static void close_output(struct server *server, struct command *command, int stream)
{
    source_close(server->epoll, &command->outputs[stream].pipe);
    if (command->phase == COMMAND_ENDED)
        return;
    filter(server, command, stream, "", 0, true);
    if (command->kind == COMMAND_PORT && stream == OUTPUT &&
        strings_contain(command->request.args, OPTION_HALF_CLOSE))
        pass_on(server, command, stream, "", 0);
}

size_t command_read_output(struct server *server, struct command *command, int stream)
{
    const uint64_t cap =
        command->kind == COMMAND_PROGRAM ? server->warden->plan->limits[LIMIT_OUTPUT] : NO_LIMIT;
    char bytes[STREAM_READ_BYTES];
    const ssize_t got = read(command->outputs[stream].pipe.fd, bytes, sizeof bytes);

    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        close_output(server, command, stream);
    if (got <= 0)
        return 0;
    if (command->phase == COMMAND_ENDED) {
        rest(server, command);
        return (size_t)got;
    }

    const size_t allowed =
        (size_t)MIN((uint64_t)got, cap - (command->output_bytes - command->output_of_earlier_cells));
    command->output_bytes += allowed;
    (command->context ? filter_cells : filter)(server, command, stream, bytes, allowed, false);
    if (allowed < (size_t)got)
        command_stop_at_cap(server, command, LIMIT_OUTPUT);
    return (size_t)got;
}

/* No pipe holds more than STREAM_PIPE_BYTES, so whatever comes beyond that is from a process that still runs.
 */
void command_read_rest(struct server *server, struct command *command)
{
    for (int stream = OUTPUT; stream <= ERRORS; stream++)
        for (size_t taken = 0, got = 1;
             command->outputs[stream].pipe.fd >= 0 && got > 0 && taken <= STREAM_PIPE_BYTES; taken += got)
            got = command_read_output(server, command, stream);
}
