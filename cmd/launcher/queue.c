#include "cmd/launcher/queue.h"

#include "base/needed.h"

#include <stdlib.h>

struct tenant *queue_join(struct queue *queue, uint64_t id)
{
    struct tenant *tenant = TAILQ_FIRST(&queue->tenants);

    while (tenant && tenant->id != id)
        tenant = TAILQ_NEXT(tenant, link);
    if (!tenant) {
        /* A newcomer goes just ahead of whoever had the last turn. If it went to the very front, two tenants
         * who keep leaving and coming back could starve a third. */
        tenant = needed(malloc(sizeof *tenant));
        *tenant = (struct tenant){.id = id, .last_turn = queue->turns - 1};
        TAILQ_INIT(&tenant->waiting);
        TAILQ_INSERT_TAIL(&queue->tenants, tenant, link);
    }
    tenant->clients++;
    return tenant;
}

static void forget_if_idle(struct queue *queue, struct tenant *tenant)
{
    if (tenant->clients + tenant->running + tenant->queued > 0)
        return;
    TAILQ_REMOVE(&queue->tenants, tenant, link);
    free(tenant);
}

void queue_leave(struct queue *queue, struct tenant *tenant)
{
    tenant->clients--;
    forget_if_idle(queue, tenant);
}

static bool has_place_for(const struct queue *queue, const struct tenant *tenant)
{
    return queue->running < queue->max_running && tenant->running < queue->max_running_per_tenant;
}

/* A full queue must not shut out a tenant who did not fill it, so whoever has the most waiting loses one. */
struct queue_entry *queue_add(struct queue *queue, struct tenant *tenant, struct queue_entry *entry)
{
    struct tenant *greediest = tenant;
    struct tenant *each = NULL;

    *entry = (struct queue_entry){.tenant = tenant};
    TAILQ_INSERT_TAIL(&tenant->waiting, entry, link);
    tenant->queued++;
    queue->queued++;
    if (queue->queued <= queue->max_queued || has_place_for(queue, tenant))
        return NULL;
    TAILQ_FOREACH (each, &queue->tenants, link)
        if (each->queued > greediest->queued)
            greediest = each;
    return TAILQ_LAST(&greediest->waiting, waiting_entries);
}

static void stop_waiting(struct queue *queue, struct queue_entry *entry)
{
    TAILQ_REMOVE(&entry->tenant->waiting, entry, link);
    entry->tenant->queued--;
    queue->queued--;
}

struct queue_entry *queue_next(struct queue *queue)
{
    struct tenant *next = NULL;
    struct tenant *each = NULL;

    TAILQ_FOREACH (each, &queue->tenants, link)
        if (each->queued > 0 && has_place_for(queue, each) &&
            (!next || each->running < next->running ||
             (each->running == next->running && each->last_turn < next->last_turn)))
            next = each;
    if (!next)
        return NULL;

    struct queue_entry *entry = TAILQ_FIRST(&next->waiting);
    stop_waiting(queue, entry);
    entry->running = true;
    next->last_turn = queue->turns += 2;
    next->running++;
    queue->running++;
    return entry;
}

void queue_remove(struct queue *queue, struct queue_entry *entry)
{
    if (entry->running) {
        entry->tenant->running--;
        queue->running--;
    } else {
        stop_waiting(queue, entry);
    }
    forget_if_idle(queue, entry->tenant);
}
