/* The launcher is the privileged half of `serve` and `mcp`. It accepts each connection, notes the caller's
 * uid and hands the connection to the api program, which sends back typed requests. It queues those, and
 * gives each to a warden that it has forked, usually ahead of time. It reads nothing that a client sends.
 *
 * Each file calls only those that are declared above it here. */
#pragma once

#include "cmd/launcher/queue.h"
#include "libcontainer-c/protocol/service.h"
#include "libcontainer-c/session/pool.h"
#include "libcontainer-c/session/service_settings.h"

#include <event2/event.h>

/* One connection to `serve`, or the session of `mcp`. */
struct client {
    struct launcher *launcher;
    struct tenant *tenant;
    int channel; /* to the api program */
    struct event *event;
    TAILQ_HEAD(, client_request) requests;

    /* The size of the results that the client has not read; also counted in the tenant's `held_bytes`. */
    size_t undelivered_bytes;
};

/* What became of a task. */
struct task_outcome {
    enum api_answer_kind kind;
    enum ending ending; /* how the execution ended, if `kind` is ANSWER_DONE */
    struct error error; /* what went wrong, if the server failed or there is no report */
};

/* A request to run a task. */
struct client_request {
    struct queue_entry entry; /* first, so that a pointer to it is one to the request */
    TAILQ_ENTRY(client_request) link;
    struct client *client; /* NULL once the request is cancelled */
    uint32_t id;
    struct pool *pool;
    int task; /* a sealed file in memory, which only the warden reads */
    size_t task_bytes;
    int64_t since_ms;

    /* The pool sets the next three, and then calls `finished` once. `report` is a borrowed file, or -1. */
    struct forked_warden *warden;
    enum sandbox_start start;
    bool own_sandbox; /* the sandbox was made for this request, so another would fare no better */
    void (*finished)(struct launcher *launcher, struct client_request *request,
                     const struct task_outcome *outcome, int report);
};

/* The sandboxes of one base that have no task yet. */
struct pool {
    struct base base;
    TAILQ_HEAD(, forked_warden) wardens; /* the oldest first */
    size_t count, ready;

    /* Unless the pool is working, it keeps trying to make a sandbox, even if the settings ask for none. */
    enum { POOL_UNTRIED, POOL_WORKING, POOL_FAILING } state;
    struct error failure;              /* why the pool is failing */
    int64_t rest_ms, resting_until_ms; /* the wait before the next attempt, after one has failed */
};

struct launcher {
    struct arena *arena;
    struct service_settings settings;
    struct event_base *loop;
    struct arena rules_arena;
    struct admission rules; /* the policy and the profile in force */
    struct queue queue;
    LIST(struct pool) pools; /* the default base's first */
    struct event *refill;
    pid_list children; /* the wardens, the sweepers and the api program */
    bool draining;     /* the launcher takes no new client, and exits when it has no child left */

    struct {
        pid_t pid; /* 0 while there is none */
        int control;
        struct event *accepting, *resting, *restarting; /* NULL under `mcp` */
        struct client *session; /* the one client under `mcp`, while its session is open */
        struct error failure;   /* under `mcp`, why the api program ended, if it failed */
    } api;

    struct health {
        bool host_failing; /* the last check of the host failed */
        uint64_t failures_in_a_row;
        int64_t failed_at_ms;
        struct error failure; /* the latest of the `failures_in_a_row` */
    } health;

    struct counters {
        uint64_t endings[ENDING_LOST + 1];
        uint64_t refused, failed, turned_away, cancelled, warm, cold;
        uint64_t reloads, failed_reloads;
        uint64_t answered, answered_ms;
    } counters;
};

/* pool.c */
void pools_open(struct launcher *launcher);
void pools_refill(struct launcher *launcher);
void pools_discard(struct launcher *launcher);

/* Waits for a first sandbox of each base, and fails if one cannot be made. */
MUST_CHECK bool pools_try(struct launcher *launcher, struct error *err);

/* Gives the request to a pooled sandbox, or to a new one. */
MUST_CHECK bool pool_assign(struct launcher *launcher, struct client_request *request, struct error *err);

/* Makes the warden kill whatever it runs, clean up and exit. */
void pool_dismiss(const struct forked_warden *warden);

/* Forks a sweeper, which removes what wardens that were killed have left. */
void pools_sweep(struct launcher *launcher);

/* health.c. health_check_host checks what every request needs of the host: the audit log and the secrets. */
MUST_CHECK bool health_check_host(const struct admission *rules, struct error *err);
bool health_check(struct launcher *launcher, struct error *err);
void health_note_failure(struct launcher *launcher, const char *why);
void health_note_success(struct launcher *launcher);

/* metrics.c */
struct bytes metrics_text(struct arena *arena, const struct launcher *launcher);

/* tool_facts.c. Returns a file in memory with `struct tool_facts`, or -1 if the base has no interpreter. */
int tool_facts_write(const struct launcher *launcher, struct error *err);

/* requests.c. Every request is answered exactly once, a cancelled one at once. */
void request_submit(struct client *client, const struct api_request *asked, int *task);
void request_cancel(struct client_request *request);

/* clients.c. `first_file` goes ahead on the new channel with `first_message`. Returns NULL on failure. */
struct client *client_open(struct launcher *launcher, uid_t uid, struct bytes first_message, int first_file);

/* listener.c */
int listener_open(const struct launcher *launcher, struct error *err);

/* api.c */
MUST_CHECK bool api_listen(struct launcher *launcher, struct error *err);
MUST_CHECK bool api_start(struct launcher *launcher, struct error *err);
void api_tell_of_reload(struct launcher *launcher);

/* Stops listening, and asks the api program to finish with the clients that it has. */
void api_stop(struct launcher *launcher);

/* For when the api program has been reaped. Returns false if that is the end of the service. */
bool api_replace(struct launcher *launcher, int status);
