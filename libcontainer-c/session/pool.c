#include "libcontainer-c/session/assign.h"

#include "base/fd.h"
#include "base/log.h"

#include <sys/mman.h>
#include <unistd.h>

static bool make_stdio(struct pooled_sandbox *pooled, struct error *err)
{
    FOR_EACH_IN_ARRAY (fd, pooled->stdio)
        *fd = memfd_create("stdio", MFD_CLOEXEC);
    FOR_EACH_IN_ARRAY (fd, pooled->stdio)
        if (*fd < 0)
            return fail_errno(err, "make room for standard I/O");
    return true;
}

struct pooled_sandbox *pooled_sandbox_create(struct arena *arena, const struct runtime *runtime,
                                             const struct admission *chosen, const struct base *base,
                                             struct error *err)
{
    struct pooled_sandbox *pooled = arena_alloc(arena, 1, sizeof *pooled);
    struct process *init = &pooled->init;

    pooled->once = (struct once_options){.rootfs = base->rootfs, .image = base->image, .pooled = true};
    LIST_PUSH(arena, pooled->once.args, "-");
    pooled->options = (struct create_options){
        .id = once_container_id(arena), .once = &pooled->once, .chosen = chosen, .io.stdio = pooled->stdio};
    sandbox_begin(&pooled->sandbox, init, arena, runtime, pooled->options.id);
    if (make_stdio(pooled, err) && sandbox_admit(init, &pooled->options, err) && process_launch(init, err)) {
        if (base->rootfs)
            init->provenance->image = base->name;
        return pooled;
    }
    pooled_sandbox_destroy(pooled);
    return NULL;
}

bool pooled_sandbox_await(struct pooled_sandbox *pooled, int fd)
{
    return warden_watch(&pooled->init.warden, fd);
}

int pooled_sandbox_stream(const struct pooled_sandbox *pooled, int number)
{
    return pooled->stdio[number];
}

static bool wait_unless_cancelled(struct process *init, int cancel, struct error *err)
{
    init->warden.egress.cancel = cancel;
    if (warden_watch(&init->warden, cancel) && !container_stop(&init->sandbox->container, err))
        log_warning("%s", err->message);
    process_wait(init);
    return sandbox_settle_receipt(init->sandbox, err);
}

void pooled_sandbox_run(struct pooled_sandbox *pooled, const struct task *task, int cancel,
                        struct task_result *result)
{
    struct process *init = &pooled->init;
    struct run_result ended = {.arena = pooled->sandbox.container.arena};
    struct error *err = &result->error;

    *result = (struct task_result){.capture = {.output = -1, .errors = -1}, .artifacts = -1};
    result->fate = assign_admit(pooled, task, err);
    if (result->fate != TASK_ENDED)
        return;

    const bool started = assign_apply(pooled, err) && process_start(init, err);
    if (!started)
        process_abandon(init);
    result->ran = started && wait_unless_cancelled(init, cancel, err);

    /* A sandbox whose receipt found no room in the log is left for `gc`. */
    pooled->phase = result->ran ? POOLED_ENDED : POOLED_GONE;
    run_result_fill(init, started ? NULL : err, &ended);
    result->fate = pooled->sandbox.receipt.data ? TASK_ENDED : TASK_FAILED;
    result->capture =
        (struct capture){ended.receipt, pooled->stdio[STDOUT_FILENO], pooled->stdio[STDERR_FILENO]};
    result->execution = init->provenance->execution;
    result->outcome = init->outcome;
    result->artifacts = init->warden.artifacts.directory;
}

void pooled_sandbox_destroy(struct pooled_sandbox *pooled)
{
    struct error err;

    if (pooled->phase == POOLED_WAITING)
        process_abandon(&pooled->init);
    if (pooled->phase == POOLED_ENDED && !sandbox_destroy(&pooled->sandbox, &err))
        log_error("%s", err.message);
    process_close(&pooled->init);
    FOR_EACH_IN_ARRAY (fd, pooled->stdio)
        fd_close(fd);
}
