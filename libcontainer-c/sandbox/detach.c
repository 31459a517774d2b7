/* A warden that is left behind, as by `create` and a detached `exec`. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/result.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The relay has its own copies of the descriptors that it needs. Any other that stayed open would keep
 * an engine waiting, or a file system busy. */
static bool let_go_of_caller(const struct relay *relay, struct error *err)
{
    const bool relays_pipes = relay->active && !relay->for_engine;

    log_leave_stderr();
    return fd_close_inherited(err) && fd_point_at_null(STDIN_FILENO, err) &&
           fd_point_at_null(STDOUT_FILENO, err) && (relays_pipes || fd_point_at_null(STDERR_FILENO, err)) &&
           (chdir("/") == 0 || fail_errno(err, "chdir"));
}

/* `start` asks by connecting. Only the first to connect is answered, unless the container can never start. */
static void serve_start(struct process *init)
{
    OWNED_FD listener = fd_take(&init->sandbox->start_socket);
    OWNED_FD caller = -1;
    struct error err;

    /* Now is a time when nobody waits. process_start tries again, and has a caller to tell of a failure. */
    if (!warden_start_watchdog(&init->warden, &err))
        log_debug("%s", err.message);
    while (caller < 0) {
        if (!warden_watch(&init->warden, listener))
            return;
        caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (caller >= 0 && !process_check_startable(init, &err)) {
            result_send(caller, false, &err);
            fd_close(&caller);
        }
    }
    (void)unlinkat(init->sandbox->container.directory, START_SOCKET, 0);
    give_notices(init, true);
    result_send(caller, process_start(init, &err), &err);
}

static _Noreturn void become_warden(struct process *process, int results)
{
    struct error err;
    const bool ready = (setsid() >= 0 || fail_errno(&err, "setsid")) && process_launch(process, &err) &&
                       (process->is_init || process_start(process, &err)) &&
                       let_go_of_caller(&process->warden.relay, &err);

    if (!ready || !result_send(results, true, NULL)) {
        process_abandon(process);
        _exit(ready || !result_send(results, false, &err) ? 2 : 1);
    }
    fd_close(&results);

    /* It may wait for hours, beside hundreds of others. */
    malloc_trim(0);
    if (process->is_init)
        serve_start(process);
    process_wait(process);
    _exit(0);
}

bool process_detach(struct process *process, struct error *err)
{
    OWNED_FD results = -1;
    const pid_t warden = result_fork(&results, err);

    if (warden < 0)
        return false;
    if (warden == 0)
        become_warden(process, results);
    if (result_receive(results, "the container's warden", err))
        return true;

    /* If it was only the read that failed, the warden thinks that all is well. */
    if (err->code == EPIPE)
        kill(warden, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(warden, NULL, 0));
    return false;
}
