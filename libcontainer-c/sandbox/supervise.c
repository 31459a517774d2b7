/* A created container, from its start to its receipt, in the process that is its warden. */
#include "libcontainer-c/sandbox/lifecycle.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/result.h"
#include "hooks/hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static bool give_up(struct execution *execution, const char *failure)
{
    struct error survivors;

    if (!execution->failure)
        execution->failure = failure;
    if (execution->sandbox.pid > 0)
        kill(execution->sandbox.pid, SIGKILL);
    if (!cgroup_kill(&execution->container.record.allocation.cgroup, &survivors))
        log_debug("%s", survivors.message);
    return false;
}

bool execution_start(struct execution *execution, struct error *err)
{
    struct container *container = &execution->container;

    if (!warden_start_watchdog(&execution->warden, err))
        return give_up(execution, "it could not be tied to its warden");
    if (!disk_watch_await(&execution->warden.disk, err))
        return give_up(execution, "its scratch could not be watched");
    container->record.phase = PHASE_STARTED;
    if (!store_save(container, err) || !audit_start(&container->record.provenance, err))
        return give_up(execution, "its start could not be recorded");
    warden_start_clock(&execution->warden);
    if (!backend_start(&execution->sandbox, err))
        return give_up(execution, "its init was gone");

    /* The hooks that run inside are on the clock too. */
    warden_watch(&execution->warden, execution->sandbox.channel);

    const enum start_result result = backend_start_result(&execution->sandbox, err);
    if (result == START_EXEC_FAILED)
        execution->failure = "its program could not be executed";
    return result != START_FAILED ||
           give_up(execution, "a startContainer hook or the bundle's seccomp filter failed");
}

bool execution_check_startable(const struct execution *execution, struct error *err)
{
    return !execution->admission.config.lacks_process ||
           fail(err, "cannot start a container whose config has no process");
}

/* To connect is to ask. Only the first to ask is answered, unless the container can never start. */
void execution_serve_start(struct execution *execution)
{
    OWNED_FD listener = fd_take(&execution->start_socket);
    OWNED_FD caller = -1;
    struct error err;

    /* While nobody is waiting. The start tries again, and has someone to tell of a failure. */
    if (!warden_start_watchdog(&execution->warden, &err))
        log_debug("%s", err.message);
    while (caller < 0) {
        if (!warden_watch(&execution->warden, listener))
            return;
        caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (caller >= 0 && !execution_check_startable(execution, &err)) {
            result_send(caller, false, &err);
            fd_close(&caller);
        }
    }
    (void)unlinkat(execution->container.directory, START_SOCKET, 0);
    give_notices(&execution->warden, true);
    result_send(caller, execution_start(execution, &err), &err);
}

static _Noreturn void run_poststart(const struct container *container, pid_t warden, int results)
{
    const struct state state = store_state(container, STATUS_RUNNING);
    struct error err;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != warden)
        _exit(1);
    _exit(!result_send(results,
                       fd_close_from(STDERR_FILENO + 1, results, &err) &&
                           hooks_run(&container->record.hooks, HOOK_POSTSTART, &state, environ, &err),
                       &err));
}

/* A hook that hangs must not keep a container that has ended from its receipt. */
static bool hear_of_poststart(struct execution *execution, pid_t helper, int results, struct error *err)
{
    if (warden_watch(&execution->warden, results) ||
        poll(&(struct pollfd){results, POLLIN, 0}, 1, LATE_HOOK_SECONDS * 1000) != 0)
        return result_receive(results, "the process that runs the poststart hooks", err);
    kill(helper, SIGKILL);
    log_warning("a poststart hook was killed %ds after its container had ended", LATE_HOOK_SECONDS);
    return true;
}

/* In a process of their own, so that a slow hook holds up neither the clock nor the output. */
bool execution_run_poststart(struct execution *execution, struct error *err)
{
    const pid_t warden = getpid();
    int ends[2];

    if (execution->container.record.hooks.at[HOOK_POSTSTART].count == 0)
        return true;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "pipe");

    OWNED_FD results = ends[0];
    const pid_t helper = fork();
    if (helper == 0)
        run_poststart(&execution->container, warden, ends[1]);
    fd_close(&ends[1]);
    if (helper < 0)
        return fail_errno(err, "fork");

    const bool ran = hear_of_poststart(execution, helper, results, err);
    (void)TEMP_FAILURE_RETRY(waitpid(helper, NULL, 0));
    return ran || give_up(execution, "a poststart hook failed");
}

int execution_see_out(struct execution *execution)
{
    struct container *container = &execution->container;
    struct outcome *outcome = arena_alloc(container->arena, 1, sizeof *outcome);

    if (execution->sandbox.pidfd >= 0)
        warden_watch(&execution->warden, -1);
    *outcome = warden_conclude(&execution->warden,
                               (struct circumstances){execution->failure, store_noted_signals(container)});
    container->record.outcome = outcome;
    container->record.receipt_written |= execution->refused;
    container->record.never_started = execution->warden.started_ms == NEVER;

    execution->receipt = receipt_write(container);
    fd_close(&execution->cgroup_claim);
    fd_close(&execution->ids_claim);

    /* Before the last of the output, for which the warden may wait until `delete` kills it. */
    receipt_announce(container, execution->receipt);
    warden_finish(&execution->warden, &container->record.provenance, outcome);
    return (int)outcome->exit_code.value;
}

void execution_abandon(struct execution *execution)
{
    struct error err;

    admission_close(&execution->admission);
    if (execution->container.directory < 0)
        return;
    give_up(execution, "its caller could not be served");
    execution_see_out(execution);
    warden_reap(&execution->warden);
    if (!store_lock(&execution->container, &err) || !container_destroy(&execution->container, &err))
        log_warning("%s", err.message);
}
