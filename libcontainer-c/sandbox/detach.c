#include "libcontainer-c/sandbox/detach.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/result.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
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

static _Noreturn void become_warden(const struct detached_work *work, int results)
{
    struct error err;
    const bool ready = (setsid() >= 0 || fail_errno(&err, "setsid")) && work->set_up(work->context, &err) &&
                       let_go_of_caller(work->relay, &err);

    if (!ready || !result_send(results, true, NULL)) {
        work->abandon(work->context);
        _exit(ready || !result_send(results, false, &err) ? 2 : 1);
    }
    fd_close(&results);

    /* It may wait for hours, beside hundreds of others. */
    malloc_trim(0);
    work->see_out(work->context);
    _exit(0);
}

bool detach(const struct detached_work *work, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "pipe");

    OWNED_FD results = ends[0];
    const pid_t warden = fork();
    if (warden == 0) {
        fd_close(&results);
        become_warden(work, ends[1]);
    }
    fd_close(&ends[1]);
    if (warden < 0)
        return fail_errno(err, "fork");
    if (result_receive(results, "the container's warden", err))
        return true;

    /* If it was only the read that failed, the warden thinks that all is well. */
    if (err->code == EPIPE)
        kill(warden, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(warden, NULL, 0));
    return false;
}
