/* What `serve` and `mcp` share. One process, the front, talks to the clients and runs no sandbox. It hands
 * each job to a worker, a process of its own that is the warden of one spare. */
#pragma once

#include "libcontainer-c/session/pool.h"
#include "libcontainer-c/session/service_settings.h"

#include <event2/event.h>
#include <sys/queue.h>

/* For a value that the front cannot go on without. Like an arena's, a want of memory ends the process. */
void *needed(void *made) __attribute__((returns_nonnull));

enum { MAX_TENANT_BYTES = 256 << 20 };
#define TOO_MUCH_HELD "the server holds too much of this user's requests and responses"

/* Everyone with one uid. It exists while it has a connection or a job. */
struct tenant {
    TAILQ_ENTRY(tenant) link;
    uid_t uid;
    size_t connections, running, queued;
    size_t bytes; /* of its requests and responses that the front holds */
    int64_t last_turn;
    TAILQ_HEAD(job_queue, job) queue;
};

struct answer {
    enum answer_kind { ANSWER_ENDED, ANSWER_MALFORMED, ANSWER_REFUSED, ANSWER_FAILED, ANSWER_BUSY } kind;
    const char *error; /* why there is no report */
    int report;        /* a file in memory, borrowed; or -1 */
    bool warm;
};

typedef void job_listener(void *caller, const struct answer *answer);

struct job {
    TAILQ_ENTRY(job) link;
    struct tenant *tenant;
    struct pool *pool; /* NULL while the request is unread */
    int task;          /* a file in memory: task_pack, or until then the request's body */
    size_t bytes;
    struct worker *worker; /* NULL while it is queued */
    bool warm;             /* its sandbox was ready */
    bool first_owner;      /* its sandbox was made for it, so no other would fare better */
    int64_t since_ms;
    job_listener *listener; /* NULL once it is cancelled */
    void *caller;
};

struct pool {
    struct base base;
    TAILQ_HEAD(, worker) spares; /* the oldest first */
    size_t count, ready;

    /* Unless it is working, it keeps trying to make a spare, even if the settings ask for none. */
    enum { POOL_UNTRIED, POOL_WORKING, POOL_FAILING } state;
    struct error failure;              /* why it is failing */
    int64_t rest_ms, resting_until_ms; /* after a spare has failed */
};

struct health {
    bool host_failing; /* as of the last check */
    uint64_t failures_in_a_row;
    int64_t failed_at_ms;
    struct error failure; /* the last of those */
};

struct counters {
    uint64_t endings[ENDING_LOST + 1];
    uint64_t refused, failed, turned_away, cancelled, warm, cold;
    uint64_t reloads, failed_reloads;
    uint64_t answered, answered_ms;
};

/* In the worker: writes the body of the answer. */
typedef void reporter(FILE *out, struct task_result *result);

struct nursery {
    pid_t pid; /* 0 once it has died */
    int channel;
};

struct service {
    struct service_settings settings;
    struct event_base *loop;
    struct arena rules_arena;
    struct admission rules;  /* the policy and the profile in force */
    LIST(struct pool) pools; /* the default base's first */
    struct event *refill;
    struct nursery nursery; /* not among the children */
    TAILQ_HEAD(, tenant) tenants;
    size_t running, queued, children;
    int64_t turns; /* in steps of two, so that a newcomer fits in between */
    bool draining;
    struct counters counters;
    struct health health;

    /* Those of HTTP or of MCP. */
    reporter *report;
    void (*stop)(struct service *service);
    void (*reloaded)(struct service *service); /* may be NULL */
    void *front;
};

/* main.c. A service that drains takes nothing new, and ends when it has no tenant and no child left. */
void service_drain(struct service *service);
void service_end_if_drained(struct service *service);
MUST_CHECK bool service_load_rules(struct service *service, struct error *err);

/* nursery.c. It must be opened before anything is read from a client. With no pool, the worker is a reader.
 */
MUST_CHECK bool nursery_open(struct service *service, struct error *err);
MUST_CHECK bool nursery_start_worker(const struct service *service, const struct pool *pool, int channel,
                                     struct error *err);
MUST_CHECK bool nursery_reload(const struct service *service, struct error *err);
void nursery_close(struct service *service);

/* queue.c */
struct tenant *tenant_join(struct service *service, uid_t uid);
void tenant_leave(struct service *service, struct tenant *tenant);

/* The listener is called once, unless the job is cancelled, and never from within this call. NULL if there
 * is no room, which the error's code EAGAIN tells from a failure. */
struct job *job_submit(struct service *service, struct tenant *tenant, struct pool *pool, struct bytes task,
                       job_listener *listener, void *caller, struct error *err);
void job_cancel(struct service *service, struct job *job);

/* For a job that has had its turn. `answer` may be NULL if it was cancelled. */
void job_finish(struct service *service, struct job *job, const struct answer *answer);

/* pool.c */
struct pool *pool_named(const struct service *service, const char *name);
void pools_open(struct service *service);

/* Waits for a first sandbox of each base, and fails if one cannot be made. */
MUST_CHECK bool pools_try(struct service *service, struct error *err);
void pools_refill(struct service *service);
void pools_discard(struct service *service);
MUST_CHECK bool pool_take(struct service *service, struct job *job, struct error *err);
void worker_dismiss(struct worker *worker);

/* Removes, in a child, what workers that were killed have left. */
void pools_sweep(struct service *service);

/* health.c. The first looks at what every request needs of the host: the audit log and the secrets. */
MUST_CHECK bool health_check_host(const struct admission *rules, struct error *err);
bool health_check(struct service *service, struct error *err);
void health_note_failure(struct service *service, const char *why);
void health_note_success(struct service *service);

/* routes.c: from the body of a POST to what job_submit takes. */
MUST_CHECK bool request_read(struct arena *arena, const struct service *service, struct bytes body,
                             struct pool **pool, struct bytes *packed, struct error *err);

/* http.c and mcp.c */
MUST_CHECK bool http_open(struct service *service, struct error *err);
MUST_CHECK bool mcp_open(struct service *service, struct error *err);
