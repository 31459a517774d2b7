/* A request that has to wait, from its arrival through a queue and a warden or worker to its answer. */
#include "cmd/launcher/worker.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/needed.h"
#include "base/text.h"
#include "base/unix_message.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t size_of(int file)
{
    struct stat status;

    return file >= 0 && fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
}

/* Afterwards the request no longer belongs to a client. */
static void answer(struct client_request *request, struct api_answer *message, int file)
{
    struct client *client = request->client;

    if (!client)
        return;
    message->id = request->asked.id;
    message->start = request->start;
    service_send(client->channel, message, sizeof *message, file);
    TAILQ_REMOVE(&client->requests, request, link);
    request->client = NULL;
}

static void discard(struct client_request *request)
{
    request->entry.tenant->held_bytes -= request->task_bytes;
    queue_remove(request->queue, &request->entry);
    fd_close(&request->task);
    free(request);
}

/* For a request that has not started. */
static void reject(struct client_request *request, enum api_answer_kind kind, struct error error)
{
    request->launcher->counters.turned_away += kind == ANSWER_BUSY;
    request->launcher->counters.failed += kind == ANSWER_FAILED;
    answer(request, &(struct api_answer){kind, .error = error}, -1);
    discard(request);
}

static void start_all_that_may(struct launcher *launcher, struct queue *queue);

/* The message can hold tokens and quote the client, so none of it stays in memory for the next fork. */
static void relay_workers_answer(struct client_request *request, int channel)
{
    struct worker_message message;
    OWNED_FD file = -1;

    if (unix_receive(channel, &message, sizeof message, &file) != sizeof message)
        message = (struct worker_message){{ANSWER_FAILED, .error.message = "the request's worker died"}, {0}};
    if (message.answer.kind == ANSWER_DONE && request->client &&
        !client_adopt(request->client, &message.caller)) {
        message.answer = (struct api_answer){ANSWER_BUSY, .error.message = TOO_MANY_CONNECTIONS};
        fd_close(&file);
    }
    request->launcher->counters.refused +=
        request->asked.kind == API_CREATE && message.answer.kind == ANSWER_REFUSED;
    request->launcher->counters.failed += message.answer.kind == ANSWER_FAILED;
    message.answer.tenant = message.caller.tenant;
    answer(request, &message.answer, file);
    explicit_bzero(&message, sizeof message);
}

static void hear_worker(int channel, short what, void *context)
{
    struct client_request *request = context;
    struct launcher *launcher = request->launcher;
    struct queue *queue = request->queue;

    (void)what;
    relay_workers_answer(request, channel);
    fd_close(&channel);
    discard(request);
    start_all_that_may(launcher, queue);
}

static bool fork_worker(struct launcher *launcher, struct client_request *request, struct error *err)
{
    OWNED_FD ours = -1;
    OWNED_FD theirs = -1;

    if (!unix_pair(SOCK_SEQPACKET, &ours, &theirs, err))
        return false;

    const pid_t pid = fork();
    if (pid == 0)
        worker_main(launcher, request, theirs);
    if (pid < 0)
        return fail_errno(err, "start a worker");
    LIST_PUSH(launcher->arena, launcher->children, pid);
    if (event_base_once(launcher->loop, ours, EV_READ, hear_worker, request, NULL) != 0)
        return fail(err, "watch a worker");
    (void)fd_take(&ours);
    return true;
}

/* A small request can have a large response, so a tenant who reads none must not have all its queue run. */
static void start_all_that_may(struct launcher *launcher, struct queue *queue)
{
    for (struct queue_entry *entry; (entry = queue_next(queue));) {
        struct client_request *request = (struct client_request *)entry;
        struct error err = {.message = TOO_MUCH_HELD};

        if (entry->tenant->held_bytes > MAX_TENANT_BYTES && !launcher->settings.mcp)
            reject(request, ANSWER_BUSY, err);
        else if (!(request->asked.kind == API_EXECUTE ? pool_assign : fork_worker)(launcher, request, &err))
            reject(request, ANSWER_FAILED, err);
    }
}

static void finish_execution(struct launcher *launcher, struct client_request *request,
                             const struct task_outcome *outcome, int report)
{
    struct counters *counters = &launcher->counters;
    struct client *client = request->client;
    const size_t report_bytes = size_of(report); /* Once the api program has the file, it can change that. */

    counters->answered++;
    counters->answered_ms += (uint64_t)(clock_now_ms() - request->since_ms);
    ++*(request->start == WARM_START ? &counters->warm : &counters->cold);
    counters->refused += outcome->kind == ANSWER_REFUSED;
    counters->failed += outcome->kind == ANSWER_FAILED;
    if (outcome->kind == ANSWER_DONE) {
        counters->endings[outcome->ending]++;
        health_note_success(launcher);
    }

    /* A fault in one key's profile must not take the server out of a load balancer's rotation. */
    if (outcome->kind == ANSWER_FAILED && !request->pool->profile)
        health_note_failure(launcher, outcome->error.message);
    answer(request, &(struct api_answer){outcome->kind, .error = outcome->error}, report);
    discard(request);
    start_all_that_may(launcher, &launcher->queue);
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

static bool is_valid(const struct client *client, const struct api_request *asked, int file)
{
    if (asked->base >= client->launcher->pools.count ||
        (asked->kind != API_EXECUTE && !TAILQ_EMPTY(&client->requests)))
        return false;
    if (asked->kind == API_LIST || asked->kind == API_SNAPSHOTS || asked->kind == API_OPEN)
        return file < 0;
    return is_sealed(file) && size_of(file) <= MAX_TASK_BYTES;
}

/* The pools hold sandboxes of the service's own profile. For another, the request has a pool to itself. */
static void choose_pool(struct client_request *request)
{
    const char *profile = request->caller.key.profile;

    request->pool = &request->launcher->pools.items[request->asked.base];
    if (!*profile || text_equal(profile, request->launcher->rules.profile->name))
        return;
    request->own_pool = (struct pool){request->pool->base, .profile = profile};
    request->pool = &request->own_pool;
    TAILQ_INIT(&request->pool->wardens);
}

void request_submit(struct client *client, const struct api_request *asked, const struct caller *caller,
                    int *task)
{
    struct launcher *launcher = client->launcher;
    struct queue *queue = asked->kind == API_EXECUTE || asked->kind == API_CREATE || asked->kind == API_REVIVE
                              ? &launcher->queue
                              : &launcher->lookups;

    if (!is_valid(client, asked, *task)) {
        client_refuse(client, asked->id, ANSWER_FAILED, "no valid task arrived");
        return;
    }
    struct client_request *request = needed(malloc(sizeof *request));
    *request = (struct client_request){.launcher = launcher,
                                       .queue = queue,
                                       .client = client,
                                       .asked = *asked,
                                       .caller = *caller,
                                       .task_bytes = size_of(*task),
                                       .since_ms = clock_now_ms(),
                                       .finished = finish_execution};
    request->task = fd_take(task);
    choose_pool(request);
    TAILQ_INSERT_TAIL(&client->requests, request, link);

    struct tenant *tenant = queue_join(queue, caller->tenant);
    tenant->held_bytes += request->task_bytes;

    struct queue_entry *surplus = queue_add(queue, tenant, &request->entry);
    queue_leave(queue, tenant);
    if (surplus)
        reject((struct client_request *)surplus, ANSWER_BUSY, (struct error){.message = QUEUE_IS_FULL});
    start_all_that_may(launcher, queue);
}

/* A request that runs keeps its place until its warden has killed it, or its worker has finished. */
void request_cancel(struct client_request *request, enum api_answer_kind kind, struct error error)
{
    request->launcher->counters.cancelled++;
    if (!request->entry.running) {
        reject(request, kind, error);
        return;
    }
    answer(request, &(struct api_answer){kind, .error = error}, -1);
    if (request->warden)
        pool_dismiss(request->warden);
}
