/* The reaper is the sandbox's pid 1, unless an engine expects the workload to be pid 1. The kernel treats pid
 * 1 specially: it drops the signals that pid 1 has no handler for, and makes pid 1 the parent of every
 * orphan. Ordinary programs expect neither, so the command runs as the reaper's child.
 *
 * The reaper is confined like the workload. It is not dumpable, so the workload cannot trace it. When the
 * reaper exits, the kernel kills every other process in the sandbox.
 *
 * A lasting sandbox's reaper has no command. It runs until the host ends it. */
#include "libcontainer-c/backend/native/native.h"

#include "base/fd.h"
#include "base/signals.h"
#include "libcontainer-c/backend/native/leftovers.h"
#include "libcontainer-c/isolation/share.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/protocol/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct reaper {
    struct setup *setup;
    pid_t command; /* the command's pid; 0 once the command has ended */
    int status;
    struct leftovers leftovers;
    int listener; /* for the calls that ask how large the machine is; -1 for none */
};

static string_list copy_strings(struct arena *arena, string_list strings)
{
    string_list copy = {0};

    FOR_EACH (text, strings)
        LIST_PUSH(arena, copy, arena_strdup(arena, *text));
    return copy;
}

/* The workload can read /proc/1/cmdline, which is still runcage's command line with the host's paths in it.
 * So the reaper overwrites it. */
static bool take_name(struct setup *setup, struct error *err)
{
    static const char name[] = "runcage-reaper";
    struct process_config *process = setup->process;
    struct prctl_mm_map layout;

    if (!process_read_own_layout(&layout, err))
        return false;

    /* These strings may point into the command line that is about to be overwritten. */
    process->args = copy_strings(setup->arena, process->args);
    setup->env = copy_strings(setup->arena, setup->env);
    setup->program = setup->program ? arena_strdup(setup->arena, setup->program) : NULL;

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number */
    strncpy((char *)(uintptr_t)layout.arg_start, name, layout.arg_end - layout.arg_start - 1);
    return prctl(PR_SET_NAME, name, 0, 0, 0) == 0 || fail_errno(err, "name the reaper");
}

/* The child shares the reaper's memory and descriptors until it executes the program. */
static int start_command(void *argument)
{
    struct reaper *reaper = argument;
    struct error err;

    if (!share_intercept_calls(reaper->setup->share, &reaper->listener, &err))
        message_fail(reaper->setup->channel, &err);
    signals_unblock();
    workload_execute(reaper->setup);
}

/* Pid 1 cannot kill itself with a signal, so it tells the warden which signal ended the command. */
static _Noreturn void end_as(const struct reaper *reaper, int status)
{
    const struct message message = {.kind = MESSAGE_SIGNALED, .number = (uint64_t)WTERMSIG(status)};
    struct error unheard;

    if (reaper->leftovers.had_work_left)
        (void)!message_say(reaper->setup->channel, MESSAGE_JOBS_KILLED, &unheard);
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    (void)!message_send(reaper->setup->channel, &message, -1, &unheard);
    _exit(128 + WTERMSIG(status));
}

static bool asks_to_end(int signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

/* The command is in the reaper's process group, so a signal that the terminal or the workload sends to that
 * group has reached the command already. Only signals from the host are passed on. A signal that asks a job
 * to end goes to the command's whole group, as a terminal would send it. */
static void pass_on(const struct reaper *reaper, const struct signalfd_siginfo *caught)
{
    const int signal = (int)caught->ssi_signo;
    const bool from_host = caught->ssi_pid == 0 && caught->ssi_code != SI_KERNEL;
    const bool ends_a_job = asks_to_end(signal);

    /* Once the command has ended, such a signal cuts short the wait for the processes that it left
     * running. */
    if (reaper->command == 0 && caught->ssi_pid == 0 && ends_a_job)
        end_as(reaper, W_EXITCODE(0, signal));
    if (reaper->command == 0)
        return;

    /* A terminal's hang-up is passed on too, because the kernel sends it only to the session leader, which is
     * the reaper. */
    if (!from_host && (signal != SIGHUP || caught->ssi_code != SI_KERNEL))
        return;

    const pid_t group = getpgid(reaper->command);
    kill(!ends_a_job || group < 0 ? reaper->command : group == getpid() ? 0 : -group, signal);
}

static void reap(struct reaper *reaper)
{
    int status = 0;
    pid_t pid = 0;

    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (pid != reaper->command)
            continue;
        reaper->command = 0;
        reaper->status = status;
    }

    /* The sandbox ends at once if no process is left, or if the command was killed by a signal. */
    if (reaper->command == 0 && ((pid < 0 && errno == ECHILD) || !WIFEXITED(reaper->status)))
        end_as(reaper, reaper->status);
}

static void answer_calls(struct reaper *reaper, short events)
{
    if (events & POLLIN)
        share_answer_call(reaper->setup, reaper->listener);
    else if (events)
        fd_close(&reaper->listener);
}

static _Noreturn void watch(struct reaper *reaper, int signals)
{
    for (;;) {
        struct pollfd events[] = {{signals, POLLIN, 0}, {reaper->listener, POLLIN, 0}};
        struct signalfd_siginfo caught;

        if (poll(events, COUNT_OF(events), reaper->command ? -1 : LEFTOVERS_INTERVAL_MS) == 0 &&
            leftovers_are_done(&reaper->leftovers))
            end_as(reaper, reaper->status);
        answer_calls(reaper, events[1].revents);
        if (!events[0].revents || read(signals, &caught, sizeof caught) != sizeof caught)
            continue;
        if (caught.ssi_signo == SIGCHLD)
            reap(reaper);
        else
            pass_on(reaper, &caught);
    }
}

/* The spawner sends the listener of the filter that all commands inherit, if there is one. */
static void take_listener(struct reaper *reaper)
{
    struct message message;
    struct error err;

    if (!message_receive(reaper->setup->channel, &message, &reaper->listener, &err) ||
        !message_require(&message, MESSAGE_LISTENER, &err))
        message_fail(reaper->setup->channel, &err);
    share_answer_promptly(reaper->listener);
}

/* Only the kernel can give a signal the code SI_USER, and it then hides the pid of a sender on the host. */
static void hear_signal_when_lasting(const struct reaper *reaper, int signals)
{
    struct signalfd_siginfo caught;

    if (read(signals, &caught, sizeof caught) != sizeof caught)
        return;
    if (caught.ssi_code == SI_USER && caught.ssi_pid == 0 && asks_to_end((int)caught.ssi_signo))
        end_as(reaper, W_EXITCODE(0, (int)caught.ssi_signo));
    while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
        continue;
}

static _Noreturn void only_reap(struct reaper *reaper, int signals)
{
    int awaited = reaper->setup->channel;
    struct error err;

    if (!message_say(reaper->setup->channel, MESSAGE_STARTED, &err))
        _exit(1);
    for (;;) {
        struct pollfd events[] = {{signals, POLLIN, 0}, {reaper->listener, POLLIN, 0}, {awaited, POLLIN, 0}};

        /* It fails only if the workload has lowered the reaper's limits. */
        if (poll(events, COUNT_OF(events), -1) < 0 && errno != EINTR)
            _exit(1);
        if (events[0].revents)
            hear_signal_when_lasting(reaper, signals);
        answer_calls(reaper, events[1].revents);
        if (events[2].revents) {
            take_listener(reaper);
            awaited = -1;
        }
    }
}

void workload_become(struct setup *setup)
{
    struct reaper reaper = {.setup = setup, .listener = -1};
    struct error err;

    if (!setup->plan->has_reaper)
        workload_execute(setup);

    const int signals = take_name(setup, &err) ? signals_hold_all(&err) : -1;
    if (signals < 0)
        message_fail(setup->channel, &err);
    if (setup->plan->lasting)
        only_reap(&reaper, signals);
    reaper.command = process_run_child(start_command, &reaper, SIGCHLD);
    if (reaper.command < 0 && !fail_errno(&err, "start the command"))
        message_fail(setup->channel, &err);

    /* Errors are ignored: if the command has reported a failure, the warden may have stopped listening. */
    (void)!message_say(setup->channel, MESSAGE_STARTED, &err);

    share_answer_promptly(reaper.listener);

    /* If the reaper kept stdin open, a writer would not notice when the command closes its input. */
    close(STDIN_FILENO);
    reaper.leftovers = (struct leftovers){.proc = open("/proc", O_PATH | O_CLOEXEC),
                                          .own_user = UINT32_MAX,
                                          .output = STDOUT_FILENO,
                                          .errors = STDERR_FILENO};
    watch(&reaper, signals);
}
