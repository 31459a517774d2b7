/* Forks a hook, feeds it its input, and enforces its timeout. */
#include "hooks/hooks.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "base/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct invocation {
    const char *path;
    char *const *args;
    char *const *env;
    const struct hook_entry *entry; /* NULL for a hook that the runtime runs, in `directory` */
    const char *directory;
    int input, output;
};

/* A hook that the runtime runs starts in the bundle. By poststop the engine may have removed the bundle, and
 * the hook then starts in /. */
static bool enter_directory(const struct invocation *call)
{
    if (call->entry)
        return call->entry->directory < 0 || fchdir(call->entry->directory) == 0;
    return chdir(call->directory) == 0 || chdir("/") == 0;
}

static _Noreturn void become_hook(const struct invocation *call, pid_t parent)
{
    struct error err;

    /* The hook must die with its parent, which is the only process that enforces its timeout. Inside a
     * container the bundle's seccomp filter may refuse prctl, and the hook then runs without this. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && getppid() != parent)
        _exit(127);
    signals_reset();
    if (!enter_directory(call) || dup2(call->input, STDIN_FILENO) < 0 ||
        dup2(call->output, STDOUT_FILENO) < 0 || dup2(call->output, STDERR_FILENO) < 0 ||
        !fd_close_from(STDERR_FILENO + 1, -1, &err) || !fd_limit_restore(&err))
        _exit(127);
    if (!call->entry || !call->entry->confine || call->entry->confine(call->entry->context, &err)) {
        execve(call->path, call->args, call->env);
        fail_errno(&err, "exec %s", call->path);
    }
    dprintf(STDERR_FILENO, "%s", err.message);
    _exit(127);
}

static bool ends_within(pid_t pid, int64_t seconds, struct error *err)
{
    const int64_t deadline = clock_now_ms() + seconds * 1000;
    OWNED_FD pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    struct pollfd ended = {.fd = pidfd, .events = POLLIN};

    if (pidfd < 0)
        return fail_errno(err, "watch the hook");
    while (clock_now_ms() < deadline)
        if (poll(&ended, 1, clock_timeout_until(deadline)) > 0)
            return true;
    return fail(err, "hook ran past specified timeout of %ds", (int)seconds);
}

static bool report_status(int status, int output, struct error *err)
{
    char said[400] = "";

    if (WIFEXITED(status) && WEXITSTATUS(status) == 0)
        return true;

    ssize_t length = pread(output, said, sizeof said - 1, 0);
    while (length > 0 && said[length - 1] == '\n')
        said[--length] = '\0';
    for (char *newline = said; (newline = strchr(newline, '\n'));)
        *newline = ' ';
    return fail(err, "%s %d%s%s", WIFEXITED(status) ? "exit status" : "killed by signal",
                WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), *said ? ", output: " : "", said);
}

/* Input and output are memfds. With pipes, a hook that reads nothing, or leaves a child behind, could block
 * the runtime. */
static bool run_hook(struct maybe timeout, struct invocation call, struct bytes state, struct error *err)
{
    OWNED_FD input = memfd_create("hook-input", MFD_CLOEXEC);
    OWNED_FD output = memfd_create("hook-output", MFD_CLOEXEC);
    int status = 0;

    if (input < 0 || output < 0 || !fd_write_all(input, state.data, state.length) ||
        lseek(input, 0, SEEK_SET) < 0)
        return fail_errno(err, "prepare the hook's input");
    call.input = input;
    call.output = output;

    const pid_t parent = getpid();
    const pid_t pid = fork();
    if (pid < 0)
        return fail_errno(err, "fork");
    if (pid == 0)
        become_hook(&call, parent);

    const bool in_time = !timeout.set || ends_within(pid, timeout.value, err);
    if (!in_time)
        kill(pid, SIGKILL);
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return fail_errno(err, "wait for the hook");
    return in_time && report_status(status, output, err);
}

bool hooks_run(const struct hooks *hooks, enum hook_point point, const struct state *state,
               char *const *default_env, struct error *err)
{
    return hooks_run_inside(hooks, point, state, default_env, NULL, err);
}

bool hooks_run_inside(const struct hooks *hooks, enum hook_point point, const struct state *state,
                      char *const *default_env, const struct hook_entry *entry, struct error *err)
{
    OWNED_ARENA arena = {0};

    FOR_EACH (hook, hooks->at[point]) {
        const string_list path_alone = {.items = &hook->path, .count = 1};
        const struct invocation call = {
            .path = hook->path,
            .args = strings_vector(&arena, hook->args.count > 0 ? hook->args : path_alone),
            .env = hook->env.count > 0 ? strings_vector(&arena, hook->env) : default_env,
            .entry = entry,
            .directory = state->bundle,
        };
        const bool late = point == HOOK_POSTSTOP && !hook->timeout.set;

        if (run_hook(late ? SOME(LATE_HOOK_SECONDS) : hook->timeout, call, state_for_hooks(&arena, state),
                     err))
            continue;
        fail_within(err, "error running %s hook #%td", hook_point_name(point), hook - hooks->at[point].items);

        /* The OCI specification says that a failed poststop hook is only a warning, and that the remaining
         * hooks still run. */
        if (point != HOOK_POSTSTOP)
            return false;
        log_warning("%s", err->message);
    }
    return true;
}

bool hooks_run_on_end(const char *program, struct bytes receipt, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct invocation call = {
        .path = program,
        .args = strings_vector(&arena, (string_list){&program, 1, 0}),
        .env = strings_vector(&arena, (string_list){(const char *[]){"PATH=" DEFAULT_PATH}, 1, 0}),
        .directory = "/",
    };

    return run_hook(SOME(ON_END_SECONDS), call, receipt, err) || fail_within(err, "onEnd hook %s", program);
}
