/* The fair queue. A free place goes to the tenant who has the fewest running, and among those to the one
 * whose last turn was longest ago. It only decides; its caller starts and answers the requests. */
#pragma once

#include "base/compiler.h"

#include <sys/queue.h>

struct queue_entry {
    TAILQ_ENTRY(queue_entry) link;
    struct tenant *tenant;
    bool running;
};

/* Everyone with one uid, or with a key of one tenant. A tenant exists while it has a client or an entry. */
struct tenant {
    TAILQ_ENTRY(tenant) link;
    uint64_t id;
    size_t clients, running, queued;

    /* The size of the tenant's tasks and unread results; the queue's caller keeps this count. */
    size_t held_bytes;

    int64_t last_turn;
    TAILQ_HEAD(waiting_entries, queue_entry) waiting;
};

struct queue {
    size_t max_running, max_running_per_tenant, max_queued;
    TAILQ_HEAD(, tenant) tenants;
    size_t running, queued;

    /* The number of the latest turn. It rises in steps of two, so that a newcomer's `last_turn` fits in
     * between. */
    int64_t turns;
};

/* queue_join counts one more client for the tenant, and returns it. queue_leave counts one fewer. */
struct tenant *queue_join(struct queue *queue, uint64_t id);
void queue_leave(struct queue *queue, struct tenant *tenant);

/* Adds a waiting entry. If the queue is then too long, this returns the entry that the caller must remove,
 * which may be the new one. */
struct queue_entry *queue_add(struct queue *queue, struct tenant *tenant, struct queue_entry *entry);

/* Returns the entry whose turn it is, which then counts as running; or NULL if none may start. */
struct queue_entry *queue_next(struct queue *queue);

/* Takes an entry out of the queue, whether it is waiting or running. */
void queue_remove(struct queue *queue, struct queue_entry *entry);
