/* A client's channel from the api program. That program may have been taken over, so every message is
 * hostile: one that is not understood ends the client, and none can make the launcher wait. */
#include "cmd/launcher/launcher.h"

#include "base/fd.h"
#include "base/needed.h"
#include "base/parts.h"
#include "base/unix_message.h"

#include <stdlib.h>
#include <sys/socket.h>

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
        if (!id || request->id == *id)
            request_cancel(request);
    }
}

static void client_close(struct client *client)
{
    struct launcher *launcher = client->launcher;

    cancel(client, NULL);
    note_delivered(client);
    queue_leave(&launcher->queue, client->tenant);
    if (launcher->api.session == client)
        launcher->api.session = NULL;
    event_free(client->event);
    fd_close(&client->channel);
    free(client);
}

static void answer_question(const struct client *client, const struct api_request *request)
{
    OWNED_ARENA arena = {0};
    OWNED_FD body = -1;
    struct api_answer answer = {ANSWER_UNHEALTHY, .id = request->id};
    struct error err;

    if (request->kind == API_METRICS)
        body = file_in_memory("metrics", metrics_text(&arena, client->launcher), &err);
    else if (health_check(client->launcher, &err))
        body = file_in_memory("health", part_of_text("{\"status\":\"ok\"}\n"), &err);
    if (body >= 0)
        answer.kind = ANSWER_DONE;
    else
        fail(&answer.error, "%s", err.message);
    service_send(client->channel, &answer, sizeof answer, body);
}

static void hear_client(int channel, short what, void *context)
{
    struct client *client = context;
    struct api_request request;
    OWNED_FD file = -1;
    const bool whole = unix_receive(channel, &request, sizeof request, &file) == sizeof request;

    (void)what;
    if (whole && request.kind == API_EXECUTE)
        request_submit(client, &request, &file);
    else if (whole && (request.kind == API_HEALTH || request.kind == API_METRICS))
        answer_question(client, &request);
    else if (whole && request.kind == API_CANCEL)
        cancel(client, &request.id);
    else if (whole && request.kind == API_DELIVERED)
        note_delivered(client);
    else
        client_close(client);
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
    *client = (struct client){launcher, queue_join(&launcher->queue, uid), .channel = fd_take(&ours)};
    client->event =
        needed(event_new(launcher->loop, client->channel, EV_READ | EV_PERSIST, hear_client, client));
    TAILQ_INIT(&client->requests);
    event_add(client->event, NULL);
    return client;
}
