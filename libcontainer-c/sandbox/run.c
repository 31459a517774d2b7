/* `run` in the foreground and `once`: the calling process is the warden, from admission to removal. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/result.h"
#include "hooks/hooks.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void poststart_main(const struct container *container, pid_t warden, int results)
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
static bool hear_of_poststart(struct process *init, pid_t helper, int results, struct error *err)
{
    if (warden_watch(&init->warden, results) ||
        poll(&(struct pollfd){results, POLLIN, 0}, 1, LATE_HOOK_SECONDS * 1000) != 0)
        return result_receive(results, "the process that runs the poststart hooks", err);
    kill(helper, SIGKILL);
    log_warning("a poststart hook was killed %ds after its container had ended", LATE_HOOK_SECONDS);
    return true;
}

/* The hooks run in a process of their own, so that a slow hook holds up neither the clock nor the output. */
static bool run_poststart_hooks(struct process *init, struct error *err)
{
    const pid_t warden = getpid();
    OWNED_FD results = -1;

    if (init->sandbox->container.record.hooks.at[HOOK_POSTSTART].count == 0)
        return true;

    const pid_t helper = result_fork(&results, err);
    if (helper < 0)
        return false;
    if (helper == 0)
        poststart_main(&init->sandbox->container, warden, results);

    const bool ran = hear_of_poststart(init, helper, results, err);
    (void)TEMP_FAILURE_RETRY(waitpid(helper, NULL, 0));
    return ran || process_kill(init, "a poststart hook failed");
}

static bool start(struct process *init, struct error *err)
{
    const char *managers_socket = init->launch.request.notify_socket;
    OWNED_FD listener = -1;

    if (!notify_listen(&init->sandbox->container, managers_socket, &listener, err) ||
        !process_start(init, err) || !run_poststart_hooks(init, err))
        return false;
    while (listener >= 0 && warden_watch(&init->warden, listener) &&
           !notify_pass_on(listener, managers_socket, getpid()))
        continue;
    return true;
}

static bool wait_and_destroy(struct process *init, struct error *err)
{
    const struct create_options *options = init->sandbox->options;

    if (options->once && options->once->remarks)
        init->warden.relay.remarks = (struct remarks){run_remarks, init};
    process_wait(init);
    if (options->once && !sandbox_settle_receipt(init->sandbox, err))
        return false;
    if (options->keep || sandbox_destroy(init->sandbox, err))
        return true;

    /* A failed teardown must not pass for success, nor hide how the workload failed. */
    if (init->outcome->exit_code.value == 0)
        return false;
    log_error("%s", err->message);
    return true;
}

bool sandbox_run(const struct runtime *runtime, const struct create_options *options,
                 struct run_result *result, struct error *err)
{
    const struct companion *companion = options->companion;
    OWNED_ARENA arena = {0};
    struct sandbox sandbox;
    OWNED_PROCESS init;

    if (options->once)
        orphans_glance(runtime);
    sandbox_begin(&sandbox, &init, &arena, runtime, options->id);

    const bool started = sandbox_admit(&init, options, err) && process_check_startable(&init, err) &&
                         (!companion || companion->prepare(companion->context, &init, err)) &&
                         process_launch(&init, err) && start(&init, err) &&
                         (!companion || companion->accompany(companion->context, &init, err));
    if (!started)
        process_abandon(&init);

    const bool ended = started && wait_and_destroy(&init, err);
    run_result_fill(&init, started ? NULL : err, result);
    return ended;
}
