/* From a process that runs, or never got to, to the record of its ending. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/state/open_execs.h"
#include "libcontainer-c/warden/background.h"

#include <signal.h>

enum { ENDING_BEGINS_MS = 100, ENDING_FINISHES_MS = 1000 };

static void record_init_ending(struct process *init)
{
    struct sandbox *sandbox = init->sandbox;
    struct container *container = &sandbox->container;

    if (sandbox->project)
        changes_conclude(init);
    container->record.outcome = init->outcome;
    container->record.receipt_written |= sandbox->refused;
    container->record.never_started = init->warden.started_ms == NEVER;
    sandbox->receipt = receipt_write(container);
    fd_close(&sandbox->cgroup_claim);
    fd_close(&sandbox->ids_claim);

    /* This comes before the last of the output, for which the warden may wait until `delete` kills it. */
    receipt_announce(container, sandbox->receipt);
}

/* An exec that died of SIGKILL just as its sandbox was ending is given the sandbox's ending as its own. */
static void adopt_sandboxes_ending(struct process *process)
{
    struct container *container = &process->sandbox->container;
    struct outcome *outcome = process->outcome;
    struct backoff to_begin = {.deadline_ms = clock_now_ms() + ENDING_BEGINS_MS};
    struct backoff to_finish = {.deadline_ms = clock_now_ms() + ENDING_FINISHES_MS};
    struct error gone;

    if (outcome->ending != ENDING_SIGNALED || outcome->exit_code.value != 128 + SIGKILL)
        return;
    while (!process_has_lost_init(process))
        if (!backoff_wait(&to_begin))
            return;
    while (store_reload(container, &gone) && !container->record.outcome && backoff_wait(&to_finish))
        continue;

    const struct outcome *inits = container->record.outcome;
    outcome->key = inits ? inits->key : NULL;
    outcome->ending = outcome->key ? inits->ending : ENDING_KILLED;
    outcome->reason = outcome->key ? inits->reason : "its container ended";
}

/* Until an exec is reaped, the sandbox's init cannot finish dying. So a foreground exec is reaped at once.
 * Where the reaping is the engine's, the warden does not wait long for a reader that has stopped reading. */
static void record_exec_ending(struct process *process)
{
    if (!process->io->detach)
        warden_reap(&process->warden);
    adopt_sandboxes_ending(process);
    if (process->failure)
        process->outcome->exit_code = SOME(255);
    open_exec_end(&process->sandbox->container, process->provenance, process->outcome);
    process->warden.relay.gives_up = process->io->detach;
}

void process_wait(struct process *process)
{
    struct warden *warden = &process->warden;
    uint64_t signals_from_kill = 0;
    struct background background;

    if (process->child.pidfd >= 0)
        warden_watch(warden, -1);

    /* Nothing outlives init, but the children of an exec may, and may still hold its output open. */
    if (process->is_init)
        signals_from_kill = store_noted_signals(&process->sandbox->container);
    else
        background = background_await(warden);
    process->outcome = arena_alloc(warden->arena, 1, sizeof *process->outcome);
    *process->outcome = warden_conclude(warden, process->failure, signals_from_kill);
    (process->is_init ? record_init_ending : record_exec_ending)(process);
    warden_finish(warden, process->provenance, process->outcome);

    /* A detached warden exits without reaping, so that the status passes to the engine. */
    if (!process->is_init)
        background_keep_reading(&background, warden, process->provenance);
    else if (!process->io->detach)
        warden_reap(warden);
}

void process_abandon(struct process *process)
{
    struct sandbox *sandbox = process->sandbox;
    struct error err;

    admission_close(&sandbox->admission);
    if (sandbox->container.directory < 0)
        return;
    process_kill(process, process->is_init ? "its caller could not be served" : EXEC_NOT_STARTED);
    process_wait(process);
    if (process->io->detach)
        warden_reap(&process->warden);
    if (process->is_init && !sandbox_destroy(sandbox, &err))
        log_warning("%s", err.message);
}
