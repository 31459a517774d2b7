/* A client's channel from the api program. That program may have been taken over, so every message is
 * hostile: one that is not understood ends the client, and none can make the launcher wait. */
#include "cmd/launcher/launcher.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/needed.h"
#include "base/text.h"
#include "base/unix_message.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* When this many clients over TCP have shown nothing, the one that came first makes room for the next. It
 * gets a moment to send its request, or a burst of honest clients would push each other out. */
enum { MAX_STRANGERS = 512, STRANGERS_GRACE_MS = 1000 };

static void note_delivered(struct client *client)
{
    client->tenant->held_bytes -= client->undelivered_bytes;
    client->undelivered_bytes = 0;
}

/* With NULL, all of the client's requests are cancelled. */
static void cancel(const struct client *client, const uint32_t *id)
{
    struct client_request *next = TAILQ_FIRST(&client->requests);

    for (struct client_request *request = next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (!id || request->asked.id == *id)
            request_cancel(request, ANSWER_CANCELLED, (struct error){0});
    }
}

static void client_close(struct client *client)
{
    struct launcher *launcher = client->launcher;

    cancel(client, NULL);
    note_delivered(client);
    queue_leave(&launcher->queue, client->tenant);
    TAILQ_REMOVE(&launcher->clients, client, link);
    if (launcher->api.session == client)
        launcher->api.session = NULL;
    event_free(client->event);
    fd_close(&client->channel);
    fd_close(&client->socket);
    free(client);
}

/* This ends the connection whatever the api program is doing with it. */
static void cut_off(struct client *client)
{
    (void)shutdown(client->socket, SHUT_RDWR);
    client_close(client);
}

static void hear_client(int channel, short what, void *context)
{
    struct client *client = context;
    struct api_request request;
    OWNED_FD file = -1;
    const bool whole = unix_receive(channel, &request, sizeof request, &file) == sizeof request;

    (void)what;
    if (whole && request.kind < API_CANCEL)
        access_decide(client, &request, &file);
    else if (whole && request.kind == API_CANCEL)
        cancel(client, &request.id);
    else if (whole && request.kind == API_DELIVERED)
        note_delivered(client);
    else
        client_close(client);
    explicit_bzero(&request, sizeof request);
}

struct client *client_open(struct launcher *launcher, uid_t uid, struct bytes first_message, int first_file)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;

    OWNED_FD ours = ends[0];
    OWNED_FD theirs = ends[1];
    if (!unix_send(ours, first_message.data, first_message.length, first_file) ||
        !unix_send(launcher->api.control, &(struct api_client){.uid = uid}, sizeof(struct api_client),
                   theirs))
        return NULL;

    struct client *client = needed(malloc(sizeof *client));
    *client = (struct client){.launcher = launcher,
                              .uid = uid,
                              .tenant = queue_join(&launcher->queue, uid),
                              .channel = fd_take(&ours),
                              .socket = -1,
                              .since_ms = clock_now_ms()};
    client->event =
        needed(event_new(launcher->loop, client->channel, EV_READ | EV_PERSIST, hear_client, client));
    TAILQ_INIT(&client->requests);
    TAILQ_INSERT_TAIL(&launcher->clients, client, link);
    event_add(client->event, NULL);
    return client;
}

bool clients_make_room_for_stranger(struct launcher *launcher)
{
    struct client *client = NULL;

    TAILQ_FOREACH (client, &launcher->clients, link)
        if (client->tenant->id == STRANGERS)
            break;
    if (!client || client->tenant->clients < MAX_STRANGERS)
        return true;
    if (clock_now_ms() - client->since_ms < STRANGERS_GRACE_MS)
        return false;
    launcher->counters.turned_away++;
    cut_off(client);
    return true;
}

static bool is_revoked(const struct api_key *key)
{
    return *key->id && !key_exists(key->id);
}

/* Returns whether there were any. */
static bool cancel_revoked(const struct client *client)
{
    struct client_request *next = TAILQ_FIRST(&client->requests);
    bool cancelled = false;

    for (struct client_request *request = next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (is_revoked(&request->caller.key)) {
            request_cancel(request, ANSWER_UNAUTHENTICATED, (struct error){.message = KEY_IS_REVOKED});
            cancelled = true;
        }
    }
    return cancelled;
}

/* A client that waits for an answer is told why it gets none. Any other may be in the middle of a stream. */
void clients_drop_revoked(struct launcher *launcher)
{
    struct client *next = TAILQ_FIRST(&launcher->clients);

    for (struct client *client = next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        if (cancel_revoked(client))
            client->key = (struct api_key){0};
        else if (is_revoked(&client->key))
            cut_off(client);
    }
}
