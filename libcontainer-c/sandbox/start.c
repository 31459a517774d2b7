/* From a process that waits to one that runs its program. */
#include "libcontainer-c/sandbox/internal.h"

static bool start_watchdog(struct process *init, struct error *err)
{
    return warden_start_watchdog(&init->warden, err);
}

static bool await_disk_watch(struct process *init, struct error *err)
{
    return disk_watch_await(&init->warden.disk, err);
}

/* What cannot be recorded does not run. */
static bool record_start(struct process *init, struct error *err)
{
    init->sandbox->container.record.phase = PHASE_STARTED;
    return store_save(&init->sandbox->container, err) && audit_start(init->provenance, err);
}

/* Init's warden empties the cgroup once init has ended. A process that got there only afterwards, in a pid
 * namespace that lives on, would run with no limit on its time. */
static bool check_init_lives(struct process *process, struct error *err)
{
    return !pidfd_await(process->launch.exec_target->init, 0) || fail(err, "the container has ended");
}

static bool observe_memory(struct process *process, struct error *err)
{
    const struct container *container = &process->sandbox->container;

    return process->warden.plan->limits[LIMIT_MEMORY] == NO_LIMIT ||
           memory_observe(&process->warden, &container->record.allocation.cgroup, container->directory, err);
}

static bool release(struct process *process, struct error *err)
{
    warden_start_clock(&process->warden);
    return backend_start(&process->child, err);
}

static bool await_program(struct process *process, struct error *err)
{
    /* Init first runs the startContainer hooks, which count against the wall time too. */
    if (process->is_init)
        warden_watch(&process->warden, process->child.channel);

    const enum start_result result = backend_start_result(&process->child, err);
    if (result == START_EXEC_FAILED)
        process->failure = "its program could not be executed";
    return result != START_FAILED;
}

static const struct lifecycle_step init_steps[] = {
    {start_watchdog, "it could not be tied to its warden"},
    {await_disk_watch, "its scratch could not be watched"},
    {record_start, "its start could not be recorded"},
    {release, "its init was gone"},
    {await_program, "a startContainer hook or the bundle's seccomp filter failed"},
    {0},
};

static const struct lifecycle_step exec_steps[] = {
    {check_init_lives, EXEC_NOT_STARTED},
    {observe_memory, EXEC_NOT_STARTED},
    {release, EXEC_NOT_STARTED},
    {await_program, EXEC_NOT_STARTED},
    {0},
};

bool process_start(struct process *process, struct error *err)
{
    if (process_take_steps(process, process->is_init ? init_steps : exec_steps, err))
        return true;
    if (!process->is_init)
        process_explain_failure(process, err);
    return process_kill(process, NULL);
}
