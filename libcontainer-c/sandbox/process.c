/* What every stage of a process's lifecycle relies on. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/fd.h"
#include "base/log.h"

#include <signal.h>
#include <unistd.h>

void sandbox_begin(struct sandbox *sandbox, struct process *process, struct arena *arena,
                   const struct runtime *runtime, const char *id)
{
    *sandbox = (struct sandbox){
        .runtime = runtime,
        .container = CONTAINER(arena, runtime_root(arena, runtime), id),
        .admission = admission_begin(arena, TO_CREATE),
        .admitted_project = NO_ADMITTED_PROJECT,
        .cgroup_claim = -1,
        .ids_claim = -1,
        .layer_claim = -1,
        .start_socket = -1,
    };
    *process = (struct process){
        .sandbox = sandbox, .child = NO_CHILD, .warden = NEW_WARDEN(arena, NULL, NULL, &process->child)};
}

void process_adopt_plan(struct process *process, const struct plan *plan)
{
    process->plan = &plan->process;
    process->launch.plan = plan;
    process->warden.plan = &plan->sandbox;
    if (process->is_init)
        process->sandbox->plan = &plan->sandbox;
}

void process_close(struct process *process)
{
    struct sandbox *sandbox = process->sandbox;

    admission_close(&sandbox->admission);
    fd_close(&sandbox->admission.base_lock);
    image_store_close(&sandbox->admission.images);
    project_close(sandbox);
    store_close(&sandbox->container);
    FOR_EACH (source, sandbox->inputs.sources)
        fd_close(source);
    fd_close(&process->warden.artifacts.directory);
    FOR_EACH (writable_mount, process->child.writable_mounts)
        fd_close(writable_mount);
    if (process->launch.exec_target)
        (void)close(process->launch.exec_target->init);
}

bool process_take_steps(struct process *process, const struct lifecycle_step *steps, struct error *err)
{
    for (const struct lifecycle_step *step = steps; step->take; step++) {
        log_debug("container %s: set-up step %td", process->sandbox->container.id, step - steps + 1);
        if (step->take(process, err))
            continue;
        if (!process->failure)
            process->failure = step->failure;
        return false;
    }
    return true;
}

bool process_kill(struct process *process, const char *failure)
{
    struct error survivors;

    if (!process->failure)
        process->failure = failure;

    /* There may be no pidfd yet. The process is our child and is not reaped, so its pid is still its own. */
    if (process->child.pid > 0)
        kill(process->child.pid, SIGKILL);
    if (!cgroup_kill(process->warden.cgroup, &survivors))
        log_debug("%s", survivors.message);
    return false;
}

bool process_check_startable(const struct process *process, struct error *err)
{
    return !process->sandbox->plan->config.lacks_process ||
           fail(err, "cannot start a container whose config has no process");
}

bool process_has_lost_init(const struct process *process)
{
    const struct exec_target *target = process->launch.exec_target;
    int status = 0;

    return target && (pidfd_await(target->init, 0) || process_is_exiting(target->pid, &status));
}

bool process_explain_failure(const struct process *process, struct error *err)
{
    if (process_has_lost_init(process))
        return fail(err, "cannot exec in a stopped container");
    return !process->sandbox->refused && fail_within(err, "unable to start container process");
}
