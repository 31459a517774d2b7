/* Splits a command's process into a context's relay and its kernel. */
#include "cmd/agent/context/context.h"

#include "base/fd.h"
#include "cmd/agent/child.h"
#include "libcontainer-c/protocol/cell.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* The relay ends as its kernel did, so that the warden can name the cause as for any command. Like an
 * operation, it stays non-dumpable. */
static _Noreturn void become_relay(struct setup *setup, struct kernel *kernel)
{
    struct error err;

    if (!workload_load_last_filter(setup, &err))
        _exit(255);
    fd_close(&setup->channel);

    const int status = relay_serve(kernel);
    kernel_remove_directory(kernel->path);
    if (WIFSIGNALED(status)) {
        sigset_t none;

        sigemptyset(&none);
        (void)signal(SIGINT, SIG_IGN);
        (void)sigprocmask(SIG_SETMASK, &none, NULL);
        (void)signal(WTERMSIG(status), SIG_DFL);
        (void)kill(getpid(), WTERMSIG(status));
    }
    _exit(WEXITSTATUS(status));
}

static bool prepare_kernel(struct setup *setup, const struct language *language, const struct kernel *kernel,
                           struct error *err)
{
    string_list args = {0};

    LIST_PUSH(setup->arena, args, language->program);
    FOR_EACH_IN_ARRAY (option, language->options)
        if (*option)
            LIST_PUSH(setup->arena, args, *option);
    LIST_PUSH(setup->arena, args, arena_format(setup->arena, "%s/%s", kernel->path, language->kernel));
    setup->process->args = args;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || dup2(kernel->outlets[0].writer, STDOUT_FILENO) < 0 ||
        dup2(kernel->outlets[1].writer, STDERR_FILENO) < 0)
        return fail_errno(err, "tie the context's program to its relay");
    return fd_point_at_null(STDIN_FILENO, err);
}

/* The relay interrupts its whole process group, and so must not take that signal itself. */
bool context_fork_kernel(struct setup *setup, struct error *err)
{
    const struct language *language = language_run_by(setup->process->args.items[0]);
    struct kernel kernel;
    sigset_t blocked, before;

    if (!language)
        return fail(err, "there is no kernel for that program");
    if (!kernel_make_directory(setup->arena, &kernel, err))
        return false;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    kernel.deaths = signalfd(-1, &blocked, SFD_CLOEXEC);
    sigaddset(&blocked, SIGINT);
    if (kernel.deaths < 0 || sigprocmask(SIG_BLOCK, &blocked, &before) < 0)
        return fail_errno(err, "watch the context's program");

    kernel.pid = fork();
    if (kernel.pid < 0 && errno == EAGAIN)
        *err = NO_PIDS_ERROR;
    if (kernel.pid < 0)
        return errno != EAGAIN && fail_errno(err, "start the context's program");
    if (kernel.pid > 0)
        become_relay(setup, &kernel);
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    return prepare_kernel(setup, language, &kernel, err);
}
