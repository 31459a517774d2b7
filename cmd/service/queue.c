/* Whose turn it is. A free place goes to the tenant who has the fewest running, and among those to the one
 * who has waited longest for a turn. */
#include "cmd/service/service.h"

#include "base/clock.h"
#include "base/fd.h"

#include <errno.h>
#include <stdlib.h>

#define NO_ROOM "too many executions are waiting"

struct tenant *tenant_join(struct service *service, uid_t uid)
{
    struct tenant *tenant = TAILQ_FIRST(&service->tenants);

    while (tenant && tenant->uid != uid)
        tenant = TAILQ_NEXT(tenant, link);
    if (!tenant) {
        tenant = needed(calloc(1, sizeof *tenant));
        tenant->uid = uid;

        /* Just ahead of whoever had the last turn. Any further, and two who keep coming back could starve a
         * third. */
        tenant->last_turn = service->turns - 1;
        TAILQ_INIT(&tenant->queue);
        TAILQ_INSERT_TAIL(&service->tenants, tenant, link);
    }
    tenant->connections++;
    return tenant;
}

/* A job that is still queued or running counts as a connection, and so keeps its tenant in being. */
void tenant_leave(struct service *service, struct tenant *tenant)
{
    if (--tenant->connections > 0)
        return;
    TAILQ_REMOVE(&service->tenants, tenant, link);
    free(tenant);
    service_end_if_drained(service);
}

static void job_free(struct service *service, struct job *job)
{
    job->tenant->bytes -= job->bytes;
    tenant_leave(service, job->tenant);
    fd_close(&job->task);
    free(job);
}

static void dequeue(struct service *service, struct job *job)
{
    TAILQ_REMOVE(&job->tenant->queue, job, link);
    job->tenant->queued--;
    service->queued--;
}

static bool has_place_for(const struct service *service, const struct tenant *tenant)
{
    return service->running < service->settings.concurrency && tenant->running < service->settings.per_tenant;
}

static struct tenant *next_in_turn(struct service *service)
{
    struct tenant *next = NULL;

    for (struct tenant *tenant = TAILQ_FIRST(&service->tenants); tenant; tenant = TAILQ_NEXT(tenant, link))
        if (tenant->queued > 0 && has_place_for(service, tenant) &&
            (!next || tenant->running < next->running ||
             (tenant->running == next->running && tenant->last_turn < next->last_turn)))
            next = tenant;
    return next;
}

static bool give_turn(struct service *service, struct job *job, struct error *err)
{
    if (!pool_take(service, job, err)) {
        service->counters.failed++;
        return false;
    }
    job->tenant->last_turn = service->turns += 2;
    job->tenant->running++;
    service->running++;
    return true;
}

static void answer_and_free(struct service *service, struct job *job, const struct answer *answer)
{
    if (job->listener)
        job->listener(job->caller, answer);
    job_free(service, job);
}

/* A small request can have a large response, so a tenant who reads none must not have all its queue run. */
static void start_next(struct service *service, struct tenant *tenant)
{
    struct job *job = TAILQ_FIRST(&tenant->queue);
    struct error err;

    dequeue(service, job);
    if (tenant->bytes > MAX_TENANT_BYTES && !service->settings.mcp) {
        service->counters.turned_away++;
        answer_and_free(service, job, &(struct answer){ANSWER_BUSY, TOO_MUCH_HELD, -1, false});
    } else if (!give_turn(service, job, &err)) {
        answer_and_free(service, job, &(struct answer){ANSWER_FAILED, err.message, -1, false});
    }
}

void job_finish(struct service *service, struct job *job, const struct answer *answer)
{
    service->counters.answered++;
    service->counters.answered_ms += (uint64_t)(clock_now_ms() - job->since_ms);
    if (job->pool)
        ++*(job->warm ? &service->counters.warm : &service->counters.cold);
    job->tenant->running--;
    service->running--;
    for (struct tenant *tenant; (tenant = next_in_turn(service));)
        start_next(service, tenant);
    answer_and_free(service, job, answer);
}

/* A full queue must not shut out a tenant who did not fill it: whoever has the most waiting loses the last.
 */
static bool make_room(struct service *service, const struct tenant *newcomer)
{
    struct tenant *greediest = TAILQ_FIRST(&service->tenants);

    if (service->queued < service->settings.queue)
        return true;
    service->counters.turned_away++;
    for (struct tenant *tenant = greediest; tenant; tenant = TAILQ_NEXT(tenant, link))
        if (tenant->queued > greediest->queued)
            greediest = tenant;
    if (!greediest || greediest->queued <= newcomer->queued + 1)
        return false;

    struct job *last = TAILQ_LAST(&greediest->queue, job_queue);
    dequeue(service, last);
    answer_and_free(service, last, &(struct answer){ANSWER_BUSY, NO_ROOM, -1, false});
    return true;
}

struct job *job_submit(struct service *service, struct tenant *tenant, struct pool *pool, struct bytes task,
                       job_listener *listener, void *caller, struct error *err)
{
    const bool waits = !has_place_for(service, tenant);

    if (waits && !make_room(service, tenant)) {
        *err = (struct error){EAGAIN, NO_ROOM};
        return NULL;
    }
    struct job *job = needed(malloc(sizeof *job));
    *job = (struct job){.tenant = tenant_join(service, tenant->uid),
                        .pool = pool,
                        .task = file_in_memory("task", task, err),
                        .bytes = task.length,
                        .since_ms = clock_now_ms(),
                        .listener = listener,
                        .caller = caller};
    tenant->bytes += job->bytes;
    if (job->task < 0 || (!waits && !give_turn(service, job, err))) {
        job_free(service, job);
        return NULL;
    }
    if (waits) {
        TAILQ_INSERT_TAIL(&tenant->queue, job, link);
        tenant->queued++;
        service->queued++;
    }
    return job;
}

/* One that runs keeps its place until it is dead. */
void job_cancel(struct service *service, struct job *job)
{
    service->counters.cancelled++;
    job->listener = NULL;
    if (job->worker) {
        worker_dismiss(job->worker);
        return;
    }
    dequeue(service, job);
    job_free(service, job);
}
