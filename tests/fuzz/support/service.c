#include "tests/fuzz/support/service.h"

#include "base/path.h"
#include "cmd/service/task.h"

#include <sys/stat.h>

struct worker {
    struct job *job;
};

static struct worker the_worker;

void *needed(void *made)
{
    require(made);
    return made;
}

void service_drain(struct service *service)
{
    service->draining = true;
}

void service_end_if_drained(struct service *service)
{
    (void)service;
}

bool health_check(struct service *service, struct error *problem)
{
    (void)service, (void)problem;
    return true;
}

struct pool *pool_named(const struct service *service, const char *name)
{
    return text_equal(name, DEFAULT_BASE) ? service->pools.items : NULL;
}

bool pool_take(struct service *service, struct job *job, struct error *problem)
{
    (void)service, (void)problem;
    require(!the_worker.job);
    the_worker.job = job;
    job->worker = &the_worker;
    return true;
}

void worker_dismiss(struct worker *worker)
{
    require(worker->job);
}

static const struct supplied_file *first_at(const struct task *task, const char *path)
{
    FOR_EACH (file, task->files)
        if (text_equal(file->path, path))
            return file;
    return NULL;
}

/* A worker makes these files as root, in this order, and trusts their names. */
static void check_files(struct arena *arena, const struct task *task)
{
    FOR_EACH (file, task->files) {
        const struct supplied_file *directory = first_at(task, path_parent(arena, file->path));

        require(*file->path && text_equal(path_clean(arena, file->path) + 1, file->path));
        require(text_is_printable(file->path) && first_at(task, file->path) == file);
        require(!strchr(file->path, '/') || (directory && directory < file && S_ISDIR(directory->mode)));
    }
}

static struct digest check_task(const struct job *job)
{
    OWNED_ARENA arena = {0};
    struct bytes packed;
    struct task task;

    require(file_read_fd(&arena, job->task, "the task", JSON_MAX_BYTES, &packed, &err));
    require(task_unpack(&arena, packed, &task, &err));
    require_same(packed, task_pack(&arena, &task));
    require(task.args.count > 0 && *task.args.items[0]);
    FOR_EACH (variable, task.env)
        require(strchr(*variable, '=') && **variable != '=');
    FOR_EACH (limit, task.limits)
        require(limit_from_name(limit->key) != LIMITS);
    check_files(&arena, &task);
    return digest_of(packed.data, packed.length);
}

bool service_answer_jobs(struct service *service)
{
    const bool any = the_worker.job;

    for (struct job *job; (job = the_worker.job);) {
        const struct digest hash = check_task(job);

        the_worker.job = NULL;
        job_finish(service, job, &(struct answer){ANSWER_REFUSED, hash.hex, -1, false});
    }
    return any;
}

void service_begin(struct arena *arena, struct service *service)
{
    static struct arena lasting;
    static struct policy policy;
    static struct event_base *loop;
    static const char *rootfs;

    if (!loop) {
        require(policy_parse(&lasting, NULL, (struct bytes){0}, &policy, &err));
        scratch_write(&lasting, "base/bin/sh", part_of_text(""));
        rootfs = scratch_path(&lasting, "base");
        loop = needed(event_base_new());
    }
    *service = (struct service){
        .settings = {.concurrency = 1, .per_tenant = 1, .queue = 2, .timeout_ms = 3600000},
        .loop = loop,
        .rules.profile = policy_profile(&policy, "default", &err),
    };
    TAILQ_INIT(&service->tenants);
    LIST_PUSH(arena, service->pools, (struct pool){.base = {DEFAULT_BASE, rootfs}});
}

void service_finish(struct service *service)
{
    service_answer_jobs(service);
    require(TAILQ_EMPTY(&service->tenants) && service->running == 0 && service->queued == 0);
}
