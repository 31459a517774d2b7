#include "libcontainer-c/session/pool.h"

#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/sandbox/orphans.h"
#include "libcontainer-c/sandbox/run_result.h"
#include "libcontainer-c/session/assign.h"

#include <sys/mman.h>
#include <unistd.h>

struct pooled_sandbox {
    struct once_options once;
    struct create_options options;
    struct execution execution;
    int stdio[3]; /* files in memory */
    enum { SPARE_WAITING, SPARE_ENDED, SPARE_GONE } phase;
};

void spare_vacate(struct execution *execution)
{
    struct arena *arena = execution->container.arena;
    struct sandbox_plan *plan = &execution->admission.verdict.plan.sandbox;

    execution->admission.verdict.plan.process.config.args = (string_list){0};
    plan_supply_later(arena, plan, INPUT_PLACE);
    if (secret_files(arena, plan).count > 0)
        plan_supply_later(arena, plan, SECRETS_PLACE);

    /* No receipt is owed until there is a claim, not even by `gc`. */
    execution->container.record.receipt_written = true;
}

static bool make_stdio(struct pooled_sandbox *spare, struct error *err)
{
    FOR_EACH_IN_ARRAY (fd, spare->stdio)
        *fd = memfd_create("stdio", MFD_CLOEXEC);
    FOR_EACH_IN_ARRAY (fd, spare->stdio)
        if (*fd < 0)
            return fail_errno(err, "make room for standard I/O");
    return true;
}

struct pooled_sandbox *pooled_sandbox_create(struct arena *arena, const struct runtime *runtime,
                                             const struct admission *chosen, const struct base *base,
                                             struct error *err)
{
    struct pooled_sandbox *spare = arena_alloc(arena, 1, sizeof *spare);
    struct execution *execution = &spare->execution;

    spare->once = (struct once_options){.rootfs = base->rootfs, .pooled = true};
    LIST_PUSH(arena, spare->once.args, "-");
    spare->options = (struct create_options){
        .id = once_container_id(arena), .once = &spare->once, .chosen = chosen, .io.stdio = spare->stdio};
    execution_begin(execution, arena, runtime, &spare->options);
    if (make_stdio(spare, err) && execution_admit(execution, err) && execution_launch(execution, err)) {
        execution->container.record.provenance.image = base->rootfs ? base->name : NULL;
        return spare;
    }
    pooled_sandbox_destroy(spare);
    return NULL;
}

bool pooled_sandbox_await(struct pooled_sandbox *spare, int fd)
{
    return warden_watch(&spare->execution.warden, fd);
}

/* The relay reads nothing before the start, and shares this file's offset. */
static bool fill_input(struct pooled_sandbox *spare, struct bytes input, struct error *err)
{
    const int file = spare->stdio[STDIN_FILENO];

    spare->execution.failure = "its standard input could not be supplied";
    if (!fd_write_all(file, input.data, input.length) || lseek(file, 0, SEEK_SET) < 0)
        return fail_errno(err, "supply standard input");
    spare->execution.failure = NULL;
    return true;
}

static bool see_out(struct execution *execution, int cancel, struct error *err)
{
    execution->warden.egress.cancel = cancel;
    if (warden_watch(&execution->warden, cancel) && !container_stop(&execution->container, err))
        log_warning("%s", err->message);
    execution_see_out(execution);
    warden_reap(&execution->warden);
    return orphans_settle(&execution->container, &execution->receipt, err);
}

void pooled_sandbox_run(struct pooled_sandbox *spare, const struct task *task, int cancel,
                        struct task_result *result)
{
    struct execution *execution = &spare->execution;
    struct run_result ended = {.arena = execution->container.arena};
    struct error *err = &result->error;

    *result = (struct task_result){.capture = {.output = -1, .errors = -1}, .artifacts = -1};
    result->fate = claim_judge(execution, task, err);
    if (result->fate != TASK_ENDED)
        return;

    const bool started = claim_bind(execution, task, err) && fill_input(spare, task->input, err) &&
                         execution_start(execution, err);
    if (!started)
        execution_abandon(execution);
    result->ran = started && see_out(execution, cancel, err);

    /* A container whose receipt found no room is left for `gc`. */
    spare->phase = result->ran ? SPARE_ENDED : SPARE_GONE;
    run_result_fill(execution, started ? NULL : err, &ended);
    result->fate = execution->receipt.data ? TASK_ENDED : TASK_FAILED;
    result->capture =
        (struct capture){ended.receipt, spare->stdio[STDOUT_FILENO], spare->stdio[STDERR_FILENO]};
    result->execution = execution->container.record.provenance.execution;
    result->outcome = execution->container.record.outcome;
    result->artifacts = execution->warden.artifacts.directory;
}

void pooled_sandbox_destroy(struct pooled_sandbox *spare)
{
    struct container *container = &spare->execution.container;
    struct error err;

    if (spare->phase == SPARE_WAITING)
        execution_abandon(&spare->execution);
    if (spare->phase == SPARE_ENDED && !(store_lock(container, &err) && container_destroy(container, &err)))
        log_error("%s", err.message);
    execution_close(&spare->execution);
    FOR_EACH_IN_ARRAY (fd, spare->stdio)
        fd_close(fd);
}
