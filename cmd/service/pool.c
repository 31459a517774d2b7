/* The workers, as the front sees them: spares that wait in a pool, and those that have a job. */
#include "cmd/service/worker.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* Making a sandbox slows one that runs, so a short execution is left to finish first. */
enum { REFILL_DELAY_MS = 50, MIN_REST_MS = 500, MAX_REST_MS = 4000 };

struct worker {
    TAILQ_ENTRY(worker) link;
    struct service *service;
    struct pool *origin; /* the one that it makes a sandbox for; NULL for a reader */
    struct pool *pool;   /* NULL unless it waits in one */
    struct job *job;
    int channel;
    struct event *event;
    bool ready;
};

struct pool *pool_named(const struct service *service, const char *name)
{
    FOR_EACH (pool, service->pools)
        if (text_equal(pool->base.name, name))
            return pool;
    return NULL;
}

static void leave_pool(struct worker *worker)
{
    struct pool *pool = worker->pool;

    if (!pool)
        return;
    TAILQ_REMOVE(&pool->spares, worker, link);
    pool->count--;
    pool->ready -= worker->ready;
    worker->pool = NULL;
}

/* The process goes on to clean up, and is waited for as a child. */
static void worker_free(struct worker *worker)
{
    leave_pool(worker);
    event_free(worker->event);
    fd_close(&worker->channel);
    free(worker);
}

void worker_dismiss(struct worker *worker)
{
    (void)shutdown(worker->channel, SHUT_WR);
}

/* A sweeper that has just been forked may still hold a copy of the channel, so closing it is not enough. */
static void discard_spare(struct worker *worker)
{
    worker_dismiss(worker);
    worker_free(worker);
}

static void refill_after(struct service *service, int64_t ms)
{
    if (!event_pending(service->refill, EV_TIMEOUT, NULL))
        event_add(service->refill, &(struct timeval){ms / 1000, ms % 1000 * 1000});
}

static void rest(struct service *service, struct pool *pool)
{
    pool->rest_ms = MIN(MAX(2 * pool->rest_ms, MIN_REST_MS), MAX_REST_MS);
    pool->resting_until_ms = clock_now_ms() + pool->rest_ms;
    refill_after(service, pool->rest_ms);
}

static bool fail_base(const struct pool *pool, const char *why, struct error *err)
{
    return fail(err, "no sandbox can be made for base \"%s\": %s", pool->base.name, why);
}

/* It is logged once, however long it lasts. */
static void note_unmade(struct service *service, struct pool *pool, const char *why)
{
    fail_base(pool, why, &pool->failure);
    if (pool->state != POOL_FAILING)
        log_error("%s", pool->failure.message);
    pool->state = POOL_FAILING;
    rest(service, pool);
}

/* If ready sandboxes keep dying with no request in between, only the first few are logged. */
static void note_lost(struct service *service, struct pool *pool, const char *why)
{
    if (pool->rest_ms < MAX_REST_MS)
        log_error("a ready sandbox of base \"%s\" was lost: %s", pool->base.name, why);
    rest(service, pool);
}

/* A spare that the settings do not ask for was only a trial, and is discarded. */
static void note_ready(struct worker *worker)
{
    struct pool *origin = worker->origin;

    if (origin->state == POOL_FAILING)
        log_warning("sandboxes can be made for base \"%s\" again", origin->base.name);
    if (origin->state != POOL_WORKING)
        event_active(worker->service->refill, EV_TIMEOUT, 0);
    origin->state = POOL_WORKING;
    origin->resting_until_ms = 0;
    worker->ready = true;
    if (!worker->pool)
        return;
    origin->ready++;
    if (origin->count > worker->service->settings.pool)
        discard_spare(worker);
}

static void fail_job(struct service *service, struct job *job, const char *why)
{
    log_error("%s", why);
    service->counters.failed++;
    health_note_failure(service, why);
    job_finish(service, job, &(struct answer){ANSWER_FAILED, why, -1, job->warm});
}

static void deliver(struct service *service, struct job *job, const struct worker_note *note, int report)
{
    struct counters *counters = &service->counters;
    struct answer answer = {ANSWER_FAILED, note->error.message, report, job->warm};

    if (report >= 0 && note->fate != TASK_FAILED)
        answer.kind = note->fate == TASK_REFUSED ? ANSWER_REFUSED : ANSWER_ENDED;
    ++*(answer.kind == ANSWER_ENDED     ? &counters->endings[note->ending]
        : answer.kind == ANSWER_REFUSED ? &counters->refused
                                        : &counters->failed);
    if (answer.kind == ANSWER_ENDED) {
        job->pool->rest_ms = 0;
        health_note_success(service);
    } else if (answer.kind == ANSWER_FAILED) {
        health_note_failure(service, answer.error);
    }
    job_finish(service, job, &answer);
}

/* Only for a job of which nothing has run. One that was cancelled meanwhile goes no further. */
static void pass_to_next(struct service *service, struct job *job)
{
    struct error err;

    if (!job->listener)
        job_finish(service, job, NULL);
    else if (!pool_take(service, job, &err))
        fail_job(service, job, err.message);
}

/* A note that is `sure` says that nothing ran, unless it is an answer. */
static void settle(struct service *service, struct job *job, const struct worker_note *note, bool sure,
                   int *file)
{
    if (note->kind == NOTE_ANSWER) {
        deliver(service, job, note, *file);
    } else if (note->kind == NOTE_MALFORMED) {
        job_finish(service, job, &(struct answer){ANSWER_MALFORMED, note->error.message, -1, false});
    } else if (note->kind == NOTE_READ) {
        fd_close(&job->task);
        job->task = fd_take(file);
        job->pool = &service->pools.items[note->pool];
        pass_to_next(service, job);
    } else if (sure && !job->first_owner) {
        pass_to_next(service, job);
    } else {
        fail_job(service, job, note->error.message);
    }
}

/* The kernel says ECONNRESET, ahead of any last note, if the worker left its task unread. */
static bool read_note(const struct worker *worker, struct worker_note *note, int *report)
{
    ssize_t got = unix_receive(worker->channel, note, sizeof *note, report);
    const bool task_unread = got < 0 && errno == ECONNRESET;

    if (task_unread)
        do
            got = unix_receive(worker->channel, note, sizeof *note, report);
        while (got == sizeof *note && note->kind == NOTE_READY);
    if (got == sizeof *note)
        return true;
    *note = (struct worker_note){.kind = NOTE_UNUSABLE, .error.message = "the sandbox's warden died"};
    return task_unread;
}

static void hear_worker(int channel, short what, void *context)
{
    struct worker *worker = context;
    struct service *service = worker->service;
    struct pool *pool = worker->pool;
    struct job *job = worker->job;
    struct worker_note note;
    OWNED_FD file = -1;
    const bool sure = read_note(worker, &note, &file);

    (void)channel, (void)what;
    if (note.kind == NOTE_READY) {
        note_ready(worker);
        return;
    }
    if (note.kind == NOTE_UNUSABLE && worker->origin && !worker->ready) {
        note_unmade(service, worker->origin, note.error.message);
    } else if (pool) {
        note_lost(service, pool, note.error.message);
    }
    worker_free(worker);
    if (note.kind == NOTE_OUTDATED)
        pools_discard(service);
    if (!pool)
        settle(service, job, &note, sure, &file);

    /* After this round of the loop, in which the answer goes out. */
    event_add(service->refill, &(struct timeval){0, 1000});
}

/* With no pool, a reader. */
static struct worker *worker_start(struct service *service, struct pool *pool, struct error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        fail_errno(err, "start a worker");
        return NULL;
    }
    OWNED_FD ours = ends[0];
    OWNED_FD theirs = ends[1];
    if (!nursery_start_worker(service, pool, theirs, err))
        return NULL;
    service->children++;

    struct worker *worker = needed(malloc(sizeof *worker));
    *worker = (struct worker){.service = service, .origin = pool, .channel = fd_take(&ours)};
    worker->event =
        needed(event_new(service->loop, worker->channel, EV_READ | EV_PERSIST, hear_worker, worker));
    event_add(worker->event, NULL);
    return worker;
}

static struct worker *best_spare(const struct pool *pool)
{
    for (struct worker *worker = TAILQ_FIRST(&pool->spares); worker; worker = TAILQ_NEXT(worker, link))
        if (worker->ready)
            return worker;
    return TAILQ_FIRST(&pool->spares);
}

/* A worker that is not ready yet finds its task when it is. One that is dead says so on its channel. */
bool pool_take(struct service *service, struct job *job, struct error *err)
{
    for (;;) {
        struct worker *spare = job->pool ? best_spare(job->pool) : NULL;
        struct worker *worker = spare ? spare : worker_start(service, job->pool, err);

        if (!worker)
            return false;
        leave_pool(worker);
        refill_after(service, REFILL_DELAY_MS);
        if (unix_send(worker->channel, &job->tenant->uid, sizeof(uid_t), job->task) ||
            (!spare && errno == EPIPE)) {
            worker->job = job;
            job->worker = worker;
            job->warm = worker->ready;
            job->first_owner = !spare;
            return true;
        }
        fail_errno(err, "hand a task to its worker");
        worker_free(worker);
        if (!spare)
            return false;
    }
}

static struct worker *add_spare(struct service *service, struct pool *pool, struct error *err)
{
    struct worker *worker = worker_start(service, pool, err);

    if (worker) {
        worker->pool = pool;
        pool->count++;
        TAILQ_INSERT_TAIL(&pool->spares, worker, link);
    }
    return worker;
}

static void refill(struct service *service, struct pool *pool)
{
    const int64_t rest_ms = pool->resting_until_ms - clock_now_ms();
    const uint64_t wanted = pool->state == POOL_WORKING ? service->settings.pool : 1;
    struct error err;

    if (rest_ms > 0)
        refill_after(service, rest_ms);
    while (rest_ms <= 0 && pool->count < wanted) {
        if (!add_spare(service, pool, &err)) {
            note_unmade(service, pool, err.message);
            return;
        }
    }
}

bool pools_try(struct service *service, struct error *err)
{
    FOR_EACH (pool, service->pools) {
        struct worker_note note;
        struct worker *worker = add_spare(service, pool, &note.error);
        OWNED_FD file = -1;

        if (!worker || !read_note(worker, &note, &file) || note.kind != NOTE_READY)
            return fail_base(pool, note.error.message, err);
        note_ready(worker);
    }
    return true;
}

void pools_refill(struct service *service)
{
    FOR_EACH (pool, service->pools)
        if (!service->draining)
            refill(service, pool);
}

static void refill_when_due(int fd, short what, void *service)
{
    (void)fd, (void)what;
    pools_refill(service);
}

void pools_open(struct service *service)
{
    FOR_EACH (pool, service->pools)
        TAILQ_INIT(&pool->spares);
    service->refill = needed(evtimer_new(service->loop, refill_when_due, service));
}

void pools_discard(struct service *service)
{
    FOR_EACH (pool, service->pools) {
        struct worker *next = TAILQ_FIRST(&pool->spares);

        for (struct worker *worker = next; worker; worker = next) {
            next = TAILQ_NEXT(worker, link);
            discard_spare(worker);
        }
        if (pool->state == POOL_WORKING)
            pool->state = POOL_UNTRIED;
        pool->resting_until_ms = 0;
    }
}

void pools_sweep(struct service *service)
{
    OWNED_ARENA arena = {0};
    string_list removed = {0};
    struct error err;
    const pid_t pid = fork();

    service->children += pid > 0;
    if (pid < 0)
        log_warning("what dead workers left is not removed: no process could be started");
    if (pid != 0)
        return;
    if (!worker_leave_front(-1, &err) ||
        !containers_collect_garbage(&arena, &service->settings.runtime, &removed, &err))
        log_warning("%s", err.message);
    _exit(0);
}
