/* The cells of a context, which take turns. Each belongs to a client of the context's command. */
#include "libcontainer-c/session/server/internal.h"

#include "base/text.h"
#include "libcontainer-c/protocol/cell.h"
#include "libcontainer-c/protocol/link.h"

#include <string.h>

bool cell_queue(struct server *server, struct command *command, struct client *client,
                const struct session_request *request, struct session_end *end)
{
    const char *code = request->args.items[0];
    byte_list text = {0};
    OWNED_ARENA arena = {0};

    bytes_append(&arena, &text, code, strlen(code) + 1);
    FOR_EACH (variable, request->env)
        bytes_append(&arena, &text, *variable, strlen(*variable) + 1);
    bytes_append(&arena, &text, "", 1);
    if (server->held + text.count > MAX_HELD_BYTES)
        return refuse(end, SESSION_OVER_LIMIT,
                      "the sandbox's warden holds 64MiB of requests and unread output already");
    client->has_cell = true;
    client->cell_id = request->number;
    queue_push(&client->cell, SESSION_INPUT, text.items, text.count);
    client_join(client, command);
    client_send(client, SESSION_STARTED, &command->started, sizeof command->started);
    return true;
}

/* The server's loop writes it, as it does any input that had to wait. */
static void send_order(struct command *command, struct order order, struct bytes text)
{
    if (command->input.fd < 0)
        return;
    order.length = text.length;
    queue_push(&command->typed, SESSION_INPUT, (const char *)&order, sizeof order);
    if (text.length > 0)
        queue_push(&command->typed, SESSION_INPUT, text.data, text.length);
}

void cell_hear(struct server *server, struct client *client, bool has_finished)
{
    struct session_end end = {.status = SESSION_DONE};

    if (!has_finished) {
        send_order(client->command, (struct order){.kind = ORDER_INTERRUPT}, (struct bytes){0});
        return;
    }
    denials_hear(server);
    text_format(end.denied, sizeof end.denied, "%s", client->command->end.denied);
    disk_explain_if_full(server, &end);
    client_answer(client, &end);
}

/* What cannot be recorded does not run. */
static void give_turn(struct server *server, struct command *command, struct client *client)
{
    const struct bytes text = {client->cell.first->bytes, client->cell.first->end};
    struct provenance provenance = command->provenance;
    const struct digest code = digest_of(text.data, strlen(text.data));
    struct session_end end = {.status = SESSION_FAILED};

    provenance.code_sha256 = code.hex;
    provenance.api_key = *client->caller.key ? client->caller.key : NULL;
    if (!audit_cell_start(&provenance, &end.error)) {
        client_answer(client, &end);
        return;
    }

    /* What an abandoned cell had written by then is not this one's, and must not count against its cap. */
    command_read_rest(server, command);
    queue_clear(&command->backlog);
    command->output_of_earlier_cells = command->output_bytes;
    denials_hear(server);
    command->end.denied[0] = '\0';

    send_order(command,
               (struct order){ORDER_CELL, client->cell_id, 0, server->warden->plan->limits[LIMIT_OUTPUT]},
               text);
    queue_clear(&client->cell);
    client->hears_output = client->sends_input = command->context->owes_abandon = true;
}

/* The turn is the first client's. It has to wait for the relay to read, so that orders cannot pile up. */
void cell_advance(struct server *server, struct command *command)
{
    struct client *client = TAILQ_FIRST(&command->clients);

    if (command->phase != COMMAND_RUNNING || command_is_stopped(command) || (client && client->hears_output))
        return;
    if (command->context->owes_abandon)
        send_order(command, (struct order){.kind = ORDER_ABANDON}, (struct bytes){0});
    command->context->owes_abandon = false;
    while (!command->typed.first && (client = TAILQ_FIRST(&command->clients)) &&
           client->phase != CLIENT_GONE && !client->hears_output)
        give_turn(server, command, client);
}
