/* The launcher is the privileged half of `serve` and `mcp`. It accepts each connection and hands it to the
 * api program, which sends back typed requests. It decides who has sent each, and queues it. A task goes to a
 * warden that the launcher has forked, usually ahead of time, and a request about lasting sandboxes to a
 * worker. The launcher reads nothing that a client sends.
 *
 * Each file calls only those that are declared above it here. */
#pragma once

#include "cmd/launcher/credentials.h"
#include "cmd/launcher/queue.h"
#include "libcontainer-c/protocol/session.h"
#include "libcontainer-c/session/pool.h"
#include "libcontainer-c/session/service_settings.h"

#include <event2/event.h>

#define KEY_IS_REVOKED "the API key has been revoked"
#define TOO_MANY_CONNECTIONS "this tenant has too many connections"

/* One connection to `serve`, or the session of `mcp`. */
struct client {
    TAILQ_ENTRY(client) link;
    struct launcher *launcher;
    uid_t uid; /* NO_UID over TCP */
    int64_t since_ms;

    /* Both follow the latest valid credential. They give the client no rights: the first is for the bounds,
     * and the second says when to cut the client off. */
    struct tenant *tenant;
    struct api_key key;

    int socket;  /* the client's own, which the launcher keeps only to shut it; -1 without --listen */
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

/* The sandboxes of one base that have no task yet. */
struct pool {
    struct base base;
    const char *profile;                 /* NULL for the service's own */
    TAILQ_HEAD(, forked_warden) wardens; /* the oldest first */
    size_t count, ready;

    /* Unless the pool is working, it keeps trying to make a sandbox, even if the settings ask for none. */
    enum { POOL_UNTRIED, POOL_WORKING, POOL_FAILING } state;
    struct error failure;              /* why the pool is failing */
    int64_t rest_ms, resting_until_ms; /* the wait before the next attempt, after one has failed */
};

/* A request that waits for its turn, and then for a warden or a worker. */
struct client_request {
    struct queue_entry entry; /* first, so that a pointer to it is one to the request */
    TAILQ_ENTRY(client_request) link;
    struct launcher *launcher;
    struct queue *queue;
    struct client *client;    /* NULL once the request is cancelled */
    struct api_request asked; /* without the credential's value */
    struct caller caller;
    struct pool *pool, own_pool;
    int task; /* a sealed file in memory, which only the warden or worker reads; may be -1 */
    size_t task_bytes;
    int64_t since_ms;

    /* For a task, the pool sets the next three, and then calls `finished` once. `report` is a borrowed file,
     * or -1. */
    struct forked_warden *warden;
    enum sandbox_start start;
    bool own_sandbox; /* the sandbox was made for this request, so another would fare no better */
    void (*finished)(struct launcher *launcher, struct client_request *request,
                     const struct task_outcome *outcome, int report);
};

struct api_listener {
    struct event *accepting;
};

struct launcher {
    struct arena *arena;
    struct service_settings settings;
    struct event_base *loop;
    struct arena rules_arena;
    struct admission rules;       /* the policy and the profile in force */
    struct queue queue;           /* for what makes a sandbox */
    struct queue lookups;         /* for the other requests that need a worker */
    TAILQ_HEAD(, client) clients; /* the oldest first */
    LIST(struct pool) pools;      /* the default base's first */
    struct event *refill;
    pid_list children; /* the wardens, the workers, the sweepers and the api program */
    bool draining;     /* the launcher takes no new client, and exits when it has no child left */
    bool is_systemd_unit;

    struct {
        pid_t pid; /* 0 while there is none */
        int control;
        LIST(struct api_listener) listeners;
        struct event *resting, *restarting; /* NULL under `mcp` */
        struct client *session;             /* the one client under `mcp`, while its session is open */
        struct error failure;               /* under `mcp`, why the api program ended, if it failed */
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

/* open.c. Returns a connection that has told the warden who calls, or -1 with the answer's kind and error
 * set. */
int sandbox_open(const struct launcher *launcher, const char *sandbox, const struct caller *caller,
                 enum session_rights rights, uint32_t port, struct api_answer *answer);

/* tenants.c. tenant_has_room is for a tenant that the new client has joined already. */
bool tenant_has_room(const struct tenant *tenant);

/* Counts the client under the caller's tenant from now on, unless that has too many. */
MUST_CHECK bool client_adopt(struct client *client, const struct caller *caller);
void client_refuse(const struct client *client, uint32_t id, enum api_answer_kind kind, const char *message);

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
void request_submit(struct client *client, const struct api_request *asked, const struct caller *caller,
                    int *task);
void request_cancel(struct client_request *request, enum api_answer_kind kind, struct error error);

/* access.c. Wipes the request's credential, and answers or submits the request. */
void access_decide(struct client *client, struct api_request *request, int *file);

/* clients.c. `first_file` goes ahead on the new channel with `first_message`. Returns NULL on failure. */
struct client *client_open(struct launcher *launcher, uid_t uid, struct bytes first_message, int first_file);

/* Whether another client can be accepted over TCP now. */
bool clients_make_room_for_stranger(struct launcher *launcher);

/* Ends whatever is under way for keys that no longer exist. */
void clients_drop_revoked(struct launcher *launcher);

/* listener.c. systemd sets variables such as LISTEN_PID to the pid of the process that it starts. */
bool variable_names_own_pid(const char *name);
int listener_open(const struct launcher *launcher, struct error *err);

/* tcp_listener.c */
int tcp_listener_open(struct launcher *launcher, struct error *err);

/* api.c */
MUST_CHECK bool api_listen(struct launcher *launcher, struct error *err);
MUST_CHECK bool api_start(struct launcher *launcher, struct error *err);
void api_tell_of_reload(struct launcher *launcher);

/* Stops listening, and asks the api program to finish with the clients that it has. */
void api_stop(struct launcher *launcher);

/* For when the api program has been reaped. Returns false if that is the end of the service. */
bool api_replace(struct launcher *launcher, int status);
