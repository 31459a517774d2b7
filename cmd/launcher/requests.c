/* A request to run a task, from its arrival through the queue and a warden to its answer. */
#include "cmd/launcher/launcher.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/needed.h"

#include <fcntl.h>
#include <stdlib.h>

static size_t size_of(int file)
{
    struct stat status;

    return file >= 0 && fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
}

/* Afterwards the request no longer belongs to a client. */
static void answer(struct client_request *request, enum api_answer_kind kind, struct error error, int report)
{
    const struct api_answer message = {kind, request->id, request->start, .error = error};
    struct client *client = request->client;

    if (!client)
        return;
    service_send(client->channel, &message, sizeof message, report);
    TAILQ_REMOVE(&client->requests, request, link);
    request->client = NULL;
}

static void leave_queue(struct launcher *launcher, struct client_request *request)
{
    request->entry.tenant->held_bytes -= request->task_bytes;
    queue_remove(&launcher->queue, &request->entry);
    fd_close(&request->task);
}

/* For a request that has not reached a warden. */
static void reject(struct launcher *launcher, struct client_request *request, enum api_answer_kind kind,
                   struct error error)
{
    launcher->counters.turned_away += kind == ANSWER_BUSY;
    launcher->counters.failed += kind == ANSWER_FAILED;
    answer(request, kind, error, -1);
    leave_queue(launcher, request);
    free(request);
}

/* A small request can have a large response, so a tenant who reads none must not have all its queue run. */
static void start_all_that_may(struct launcher *launcher)
{
    for (struct queue_entry *entry; (entry = queue_next(&launcher->queue));) {
        struct client_request *request = (struct client_request *)entry;
        struct error err = {.message = TOO_MUCH_HELD};

        if (entry->tenant->held_bytes > MAX_TENANT_BYTES && !launcher->settings.mcp)
            reject(launcher, request, ANSWER_BUSY, err);
        else if (!pool_assign(launcher, request, &err))
            reject(launcher, request, ANSWER_FAILED, err);
    }
}

static void finish(struct launcher *launcher, struct client_request *request,
                   const struct task_outcome *outcome, int report)
{
    struct counters *counters = &launcher->counters;
    struct client *client = request->client;
    const size_t report_bytes = size_of(report); /* Once the api program has the file, it can change that. */

    counters->answered++;
    counters->answered_ms += (uint64_t)(clock_now_ms() - request->since_ms);
    ++*(request->start == WARM_START ? &counters->warm : &counters->cold);
    counters->refused += outcome->kind == ANSWER_REFUSED;
    if (outcome->kind == ANSWER_DONE) {
        counters->endings[outcome->ending]++;
        health_note_success(launcher);
    } else if (outcome->kind == ANSWER_FAILED) {
        counters->failed++;
        health_note_failure(launcher, outcome->error.message);
    }
    answer(request, outcome->kind, outcome->error, report);
    leave_queue(launcher, request);
    free(request);
    start_all_that_may(launcher);
    if (client) {
        client->undelivered_bytes += report_bytes;
        client->tenant->held_bytes += report_bytes;
    }
}

/* Only a file in memory has seals. With these, a warden cannot block on reading it, and it cannot grow. */
static bool is_sealed(int file)
{
    const int seals = fcntl(file, F_GET_SEALS);

    return seals >= 0 && (seals & (F_SEAL_GROW | F_SEAL_WRITE)) == (F_SEAL_GROW | F_SEAL_WRITE);
}

void request_submit(struct client *client, const struct api_request *asked, int *task)
{
    struct launcher *launcher = client->launcher;

    if (asked->base >= launcher->pools.count || !is_sealed(*task) || size_of(*task) > MAX_TASK_BYTES) {
        const struct api_answer refusal = {ANSWER_FAILED, asked->id,
                                           .error.message = "no valid task arrived"};

        service_send(client->channel, &refusal, sizeof refusal, -1);
        return;
    }
    struct client_request *request = needed(malloc(sizeof *request));
    *request = (struct client_request){.client = client,
                                       .id = asked->id,
                                       .pool = &launcher->pools.items[asked->base],
                                       .task_bytes = size_of(*task),
                                       .since_ms = clock_now_ms(),
                                       .finished = finish};
    request->task = fd_take(task);
    client->tenant->held_bytes += request->task_bytes;
    TAILQ_INSERT_TAIL(&client->requests, request, link);

    struct queue_entry *surplus = queue_add(&launcher->queue, client->tenant, &request->entry);
    if (surplus)
        reject(launcher, (struct client_request *)surplus, ANSWER_BUSY,
               (struct error){.message = QUEUE_IS_FULL});
    start_all_that_may(launcher);
}

/* A request that runs keeps its place until its warden has killed it. */
void request_cancel(struct client_request *request)
{
    struct launcher *launcher = request->client->launcher;

    launcher->counters.cancelled++;
    if (!request->entry.running) {
        reject(launcher, request, ANSWER_CANCELLED, (struct error){0});
        return;
    }
    answer(request, ANSWER_CANCELLED, (struct error){0}, -1);
    pool_dismiss(request->warden);
}
