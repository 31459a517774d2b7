/* Reads what a client sends: who it is, its request, and its input. */
#include "libcontainer-c/session/server/internal.h"

#include "base/fd.h"
#include "base/unix_message.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Input is left in the socket while the command's pipe is full, which holds the client back. */
bool client_is_read(const struct client *client)
{
    return client->phase < CLIENT_WORKING || (client->phase == CLIENT_WORKING && client->sends_input &&
                                              !(client->command && client->command->typed.first));
}

static void turn_away(struct client *client, const char *why)
{
    struct session_end end = {0};

    refuse(&end, SESSION_INVALID, "%s", why);
    client_answer(client, &end);
}

/* Any other kind of file could block the warden, or change while it is read. */
static bool read_request(struct arena *arena, int file, struct session_request *request, struct error *err)
{
    const int wanted = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;
    const int seals = fcntl(file, F_GET_SEALS);
    struct stat status;

    if (seals < 0 || (seals & wanted) != wanted || fstat(file, &status) < 0)
        return fail(err, "the request is not in a sealed file");
    if (status.st_size > MAX_SESSION_REQUEST_BYTES)
        return fail(err, "the request is larger than 4MiB");

    const struct bytes packed = {arena_alloc(arena, (size_t)status.st_size + 1, 1), (size_t)status.st_size};
    return (pread(file, packed.data, packed.length, 0) == status.st_size ||
            fail(err, "the request cannot be read")) &&
           session_request_unpack(arena, packed, request, err);
}

static void hear_request(struct server *server, struct client *client, int file)
{
    OWNED_ARENA arena = {0};
    struct session_request request;
    struct error err;

    if (read_request(&arena, file, &request, &err))
        ask_serve(server, client, &arena, &request);
    else
        turn_away(client, err.message);
}

/* Only the first message can name the caller. The launcher has sent that before anyone else had the socket.
 */
static void hear_opening(struct server *server, struct client *client)
{
    char message[1 + sizeof client->caller + 1];
    OWNED_FD file = -1;
    const ssize_t got = unix_receive(client->socket.fd, message, sizeof message, &file);

    if (got < 0 && errno == EAGAIN)
        return;
    if (got <= 0) {
        client->phase = CLIENT_GONE;
    } else if (message[0] == SESSION_CALLER && got == 1 + sizeof client->caller &&
               client->phase == CLIENT_NEW) {
        memcpy(&client->caller, message + 1, sizeof client->caller);
        client->caller.key[KEY_ID_BYTES - 1] = '\0';
        client->phase = CLIENT_INTRODUCED;
    } else if (message[0] == SESSION_REQUEST && got == 1) {
        hear_request(server, client, file);
    } else {
        turn_away(client, "expected a request");
    }
}

/* A client that only writes, by ASK_WRITE, is answered once all of its input is in the pipe. */
static void end_input(struct server *server, struct client *client, bool closes)
{
    struct command *command = client->command;

    client->sends_input = false;
    closes &= command != NULL;
    if (closes && command->request.terminal && !client->hears_output) {
        turn_away(client, "a terminal's input cannot be closed: type Ctrl-D");
        return;
    }
    if (closes && !command->request.terminal)
        command_close_input(server, command);
    if (!client->hears_output)
        client_answer(client, &(struct session_end){.status = SESSION_DONE});
}

static void hear_input(struct server *server, struct client *client)
{
    char message[1 + MAX_SESSION_PAYLOAD + 1];
    struct command *command = client->command;
    const size_t header = client->is_forwarded ? 0 : 1;
    const ssize_t got = read(client->socket.fd, message, header ? sizeof message : MAX_SESSION_PAYLOAD);

    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (client->has_cell && got >= 0)
        cell_hear(server, client, got == 0);
    else if (got == 0 || (got == 1 && header && message[0] == SESSION_INPUT_END))
        end_input(server, client, got > 0 || client->is_forwarded);
    else if (got < 0 || got == sizeof message || (header && message[0] != SESSION_INPUT))
        client->phase = CLIENT_GONE;
    else if (command && command->input.fd >= 0)
        command_take_input(server, command, message + header, (size_t)got - header);
    else if (!client->hears_output)
        turn_away(client, "the process's standard input is closed");
}

void client_read(struct server *server, struct client *client)
{
    (client->phase < CLIENT_WORKING ? hear_opening : hear_input)(server, client);
}
