/* The wardens as the launcher sees them: those that wait in a pool with their sandbox, and those that have a
 * request. */
#include "cmd/launcher/warden.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/needed.h"
#include "base/unix_message.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>

/* Making a sandbox slows one that runs, so a short execution is left to finish before the pool is refilled.
 */
enum { REFILL_DELAY_MS = 50, MIN_REST_MS = 500, MAX_REST_MS = 4000 };

struct forked_warden {
    TAILQ_ENTRY(forked_warden) link;
    struct launcher *launcher;
    struct pool *pool;              /* the pool of the base that this warden's sandbox is made from */
    struct client_request *request; /* NULL while the warden waits in the pool */
    int channel;
    struct event *event;
    bool ready;
};

static void leave_pool(struct forked_warden *warden)
{
    TAILQ_REMOVE(&warden->pool->wardens, warden, link);
    warden->pool->count--;
    warden->pool->ready -= warden->ready;
}

/* Closing the channel would not be enough, since a child that has just been forked still has a copy of it. */
void pool_dismiss(const struct forked_warden *warden)
{
    (void)shutdown(warden->channel, SHUT_WR);
}

/* The process goes on to clean up, and is reaped later. */
static void forget(struct forked_warden *warden)
{
    if (!warden->request)
        leave_pool(warden);
    pool_dismiss(warden);
    event_free(warden->event);
    fd_close(&warden->channel);
    free(warden);
}

static void refill_after(struct launcher *launcher, int64_t ms)
{
    if (!event_pending(launcher->refill, EV_TIMEOUT, NULL))
        event_add(launcher->refill, &(struct timeval){ms / 1000, ms % 1000 * 1000});
}

static void rest(struct launcher *launcher, struct pool *pool)
{
    pool->rest_ms = MIN(MAX(2 * pool->rest_ms, MIN_REST_MS), MAX_REST_MS);
    pool->resting_until_ms = clock_now_ms() + pool->rest_ms;
    refill_after(launcher, pool->rest_ms);
}

static bool fail_base(const struct pool *pool, const char *why, struct error *err)
{
    return fail(err, "no sandbox can be made for base \"%s\": %s", pool->base.name, why);
}

/* The failure is logged once, however long it lasts. */
static void note_unmade(struct launcher *launcher, struct pool *pool, const char *why)
{
    fail_base(pool, why, &pool->failure);
    if (pool->state != POOL_FAILING)
        log_error("%s", pool->failure.message);
    pool->state = POOL_FAILING;
    rest(launcher, pool);
}

/* If ready sandboxes keep dying with no request in between, only the first few are logged. */
static void note_lost(struct launcher *launcher, struct pool *pool, const char *why)
{
    if (pool->rest_ms < MAX_REST_MS)
        log_error("a ready sandbox of base \"%s\" was lost: %s", pool->base.name, why);
    rest(launcher, pool);
}

/* A pooled sandbox beyond what the settings ask for was only a trial of the base, and is discarded. */
static void note_ready(struct forked_warden *warden)
{
    struct pool *pool = warden->pool;

    if (pool->state == POOL_FAILING)
        log_warning("sandboxes can be made for base \"%s\" again", pool->base.name);
    if (pool->state != POOL_WORKING)
        event_active(warden->launcher->refill, EV_TIMEOUT, 0);
    pool->state = POOL_WORKING;
    pool->resting_until_ms = 0;
    warden->ready = true;
    if (warden->request)
        return;
    pool->ready++;
    if (pool->count > warden->launcher->settings.pool)
        forget(warden);
}

/* Returns false if the warden died after it had read its task, which may therefore have run. If it left the
 * task unread, the kernel reports ECONNRESET ahead of any messages that the warden still sent. */
static bool receive(const struct forked_warden *warden, struct warden_message *message, int *report)
{
    ssize_t got = unix_receive(warden->channel, message, sizeof *message, report);
    const bool task_unread = got < 0 && errno == ECONNRESET;

    if (task_unread)
        do
            got = unix_receive(warden->channel, message, sizeof *message, report);
        while (got == sizeof *message && message->kind == SANDBOX_READY);
    if (got == sizeof *message)
        return true;
    *message = (struct warden_message){SANDBOX_UNUSABLE, {.error.message = "the sandbox's warden died"}};
    return task_unread;
}

/* A request of which nothing has run gets another sandbox, unless it has been cancelled meanwhile. */
static void retry_or_fail(struct launcher *launcher, struct client_request *request, bool nothing_ran,
                          struct task_outcome *outcome)
{
    const bool may_retry = nothing_ran && !request->own_sandbox;

    outcome->kind = may_retry && !request->client ? ANSWER_CANCELLED : ANSWER_FAILED;
    if (may_retry && request->client && pool_assign(launcher, request, &outcome->error))
        return;
    if (outcome->kind == ANSWER_FAILED)
        log_error("%s", outcome->error.message);
    request->finished(launcher, request, outcome, -1);
}

static void hear_warden(int channel, short what, void *context)
{
    struct forked_warden *warden = context;
    struct launcher *launcher = warden->launcher;
    struct client_request *request = warden->request;
    struct warden_message message;
    OWNED_FD report = -1;
    const bool certain = receive(warden, &message, &report);

    (void)channel, (void)what;
    if (message.kind == SANDBOX_READY) {
        note_ready(warden);
        return;
    }
    if (message.kind == TASK_STREAM) {
        if (request && request->client)
            service_send(request->client->channel,
                         &(struct api_answer){message.outcome.kind, .id = request->asked.id},
                         sizeof(struct api_answer), report);
        return;
    }
    if (!warden->ready)
        note_unmade(launcher, warden->pool, message.outcome.error.message);
    else if (!request)
        note_lost(launcher, warden->pool, message.outcome.error.message);
    else if (message.kind == TASK_FINISHED && message.outcome.kind == ANSWER_DONE)
        warden->pool->rest_ms = 0;
    forget(warden);
    if (message.kind == SANDBOX_OUTDATED)
        pools_discard(launcher);
    if (request && message.kind == TASK_FINISHED)
        request->finished(launcher, request, &message.outcome, report);
    else if (request)
        retry_or_fail(launcher, request, certain, &message.outcome);

    /* The millisecond lets the answer reach the client before the next sandbox takes the CPU. */
    event_add(launcher->refill, &(struct timeval){0, 1000});
}

static struct forked_warden *fork_warden(struct launcher *launcher, struct pool *pool, struct error *err)
{
    int ends[2] = {-1, -1};
    const pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    OWNED_FD ours = ends[0];
    OWNED_FD theirs = ends[1];

    if (pid == 0) {
        /* A pool's failure has been logged already, and each new attempt would give the same warnings. */
        log_mute_warnings(pool->state == POOL_FAILING);
        warden_main(launcher, pool, theirs);
    }
    if (pid < 0) {
        fail_errno(err, "start a warden");
        return NULL;
    }
    LIST_PUSH(launcher->arena, launcher->children, pid);

    struct forked_warden *warden = needed(malloc(sizeof *warden));
    *warden = (struct forked_warden){.launcher = launcher, .pool = pool, .channel = fd_take(&ours)};
    warden->event =
        needed(event_new(launcher->loop, warden->channel, EV_READ | EV_PERSIST, hear_warden, warden));
    event_add(warden->event, NULL);
    TAILQ_INSERT_TAIL(&pool->wardens, warden, link);
    pool->count++;
    return warden;
}

static struct forked_warden *best_pooled(const struct pool *pool)
{
    struct forked_warden *warden = NULL;

    TAILQ_FOREACH (warden, &pool->wardens, link)
        if (warden->ready)
            return warden;
    return TAILQ_FIRST(&pool->wardens);
}

/* A warden that is not ready yet finds its task when it is. A new one that has already given up has left the
 * reason on its channel, so it keeps the request until that is read. */
bool pool_assign(struct launcher *launcher, struct client_request *request, struct error *err)
{
    for (;;) {
        struct forked_warden *pooled = best_pooled(request->pool);
        struct forked_warden *warden = pooled ? pooled : fork_warden(launcher, request->pool, err);

        if (!warden)
            return false;
        refill_after(launcher, REFILL_DELAY_MS);
        if (unix_send(warden->channel, &request->caller, sizeof request->caller, request->task) ||
            (!pooled && errno == EPIPE)) {
            leave_pool(warden);
            warden->request = request;
            request->warden = warden;
            request->start = warden->ready ? WARM_START : COLD_START;
            request->own_sandbox = !pooled;
            return true;
        }
        fail_errno(err, "hand a task to its warden");
        forget(warden);
        if (!pooled)
            return false;
    }
}

bool pools_try(struct launcher *launcher, struct error *err)
{
    FOR_EACH (pool, launcher->pools) {
        struct warden_message message;
        struct forked_warden *warden = fork_warden(launcher, pool, &message.outcome.error);
        OWNED_FD none = -1;

        if (!warden || !receive(warden, &message, &none) || message.kind != SANDBOX_READY)
            return fail_base(pool, message.outcome.error.message, err);
        note_ready(warden);
    }
    return true;
}

static void refill(struct launcher *launcher, struct pool *pool)
{
    const int64_t rest_ms = pool->resting_until_ms - clock_now_ms();
    const uint64_t wanted = pool->state == POOL_WORKING ? launcher->settings.pool : 1;
    struct error err;

    if (rest_ms > 0)
        refill_after(launcher, rest_ms);
    while (rest_ms <= 0 && pool->count < wanted) {
        if (!fork_warden(launcher, pool, &err)) {
            note_unmade(launcher, pool, err.message);
            return;
        }
    }
}

void pools_refill(struct launcher *launcher)
{
    FOR_EACH (pool, launcher->pools)
        if (!launcher->draining)
            refill(launcher, pool);
}

static void refill_when_due(int fd, short what, void *launcher)
{
    (void)fd, (void)what;
    pools_refill(launcher);
}

void pools_open(struct launcher *launcher)
{
    FOR_EACH (pool, launcher->pools)
        TAILQ_INIT(&pool->wardens);
    launcher->refill = needed(evtimer_new(launcher->loop, refill_when_due, launcher));
}

void pools_discard(struct launcher *launcher)
{
    FOR_EACH (pool, launcher->pools) {
        struct forked_warden *next = TAILQ_FIRST(&pool->wardens);

        for (struct forked_warden *warden = next; warden; warden = next) {
            next = TAILQ_NEXT(warden, link);
            forget(warden);
        }
        if (pool->state == POOL_WORKING)
            pool->state = POOL_UNTRIED;
        pool->resting_until_ms = 0;
    }
}

void pools_sweep(struct launcher *launcher)
{
    const pid_t pid = fork();

    if (pid == 0)
        sweeper_main(launcher);
    if (pid < 0)
        log_warning("what dead wardens left is not removed: no process could be started");
    else
        LIST_PUSH(launcher->arena, launcher->children, pid);
}
