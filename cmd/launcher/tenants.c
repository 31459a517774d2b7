/* Under which tenant each client counts, and the bounds on their number. */
#include "cmd/launcher/launcher.h"

/* A tenant may have this many connections beyond one for each of its executions. A client of E2B's API has
 * one for every running command. */
enum { MAX_CONNECTIONS_OF_UID = 128, MAX_CONNECTIONS_OF_TENANT = 2048 };

bool tenant_has_room(const struct tenant *tenant)
{
    return tenant->clients <= (tenant->id < STRANGERS ? MAX_CONNECTIONS_OF_UID : MAX_CONNECTIONS_OF_TENANT) +
                                  tenant->running + tenant->queued;
}

/* A proxy sends the requests of many tenants on one connection, so a client can change its tenant. */
bool client_adopt(struct client *client, const struct caller *caller)
{
    struct queue *queue = &client->launcher->queue;
    struct tenant *left = client->tenant;
    struct tenant *joined = queue_join(queue, caller->tenant);

    if (joined != left && !tenant_has_room(joined)) {
        client->launcher->counters.turned_away++;
        queue_leave(queue, joined);
        return false;
    }
    left->held_bytes -= client->undelivered_bytes;
    joined->held_bytes += client->undelivered_bytes;
    queue_leave(queue, left);
    client->tenant = joined;
    client->key = caller->key;
    return true;
}

void client_refuse(const struct client *client, uint32_t id, enum api_answer_kind kind, const char *message)
{
    struct api_answer answer = {kind, .id = id};

    fail(&answer.error, "%s", message);
    service_send(client->channel, &answer, sizeof answer, -1);
}
