/* A deputy's watch over one job in the sandbox. What comes from there is hostile: only fixed-size messages
 * are read, each at the one point where it is due. */
#include "libcontainer-c/backend/deputy/deputy.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/linux/unix_socket.h"
#include "libcontainer-c/protocol/command.h"
#include "libcontainer-c/protocol/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

struct job {
    struct setup *setup;
    const struct machine *machine; /* NULL for an exec */
    int line, channel;             /* to the guest, and to the process that it confines */
    int exit_report;               /* to the warden, once the set-up is over */
    int signals;
    unsigned caps_hit;     /* a bit for each that the warden has been told of */
    uint64_t memory_limit; /* the one inside */
    enum { JOB_BOOTING, JOB_VACANT, JOB_COMMANDED, JOB_CONFINED, JOB_DUE, JOB_STARTED } phase;
};

static bool has_one_output(void)
{
    struct stat output;
    struct stat errors;

    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           same_file(&output, &errors);
}

static int write_order(const struct job *job, struct error *err)
{
    const struct setup *setup = job->setup;
    struct process_config process =
        command_of_plan(setup->arena, setup->launch->plan, setup->launch->execution);
    struct utsname names = {0};
    struct order order = {
        .config = {.process = &process,
                   .domainname = uname(&names) == 0 && !text_equal(names.domainname, "(none)")
                                     ? names.domainname
                                     : NULL,
                   .masked_paths = setup->config->masked_paths},
        .state = setup->state,
        .first = job->machine != NULL,
        .one_output = has_one_output(),

        .as_pid_1 = !setup->plan->has_reaper,
        .share = setup->share,
        .bundle_filter = setup->bundle_filter,
        .saved_plan = job->machine ? job->machine->saved_plan : NULL,
    };

    /* Here, because gVisor's kernel lacks the call that opens a file within a root. */
    workload_supply_home(setup, &process.env);
    order.config.hooks.at[HOOK_START_CONTAINER] = setup->config->hooks.at[HOOK_START_CONTAINER];
    memcpy(order.own_filters, setup->own_filters, sizeof order.own_filters);
    return file_in_memory("order", order_pack(setup->arena, &order), err);
}

/* The terminal that the workload sees is the guest's, so this one only carries bytes. ONLCR stays as a sign
 * of what the warden wants, and as its session's leader we hear of a new size. */
static bool take_terminal(int terminal, struct error *err)
{
    struct termios settings;

    if (tcgetattr(terminal, &settings) < 0)
        return fail_errno(err, "read the terminal's settings");
    cfmakeraw(&settings);
    return (tcsetattr(terminal, TCSANOW, &settings) == 0 && ioctl(terminal, TIOCSCTTY, 0) == 0) ||
           fail_errno(err, "take control of the terminal");
}

/* gVisor judges /dev/stdout by the pipe's owner on the host, whom it may not know. The pipes are the
 * warden's, and have no name. Their place is taken by DEPUTYS_JOBS. */
static bool hand_over_stdio(const struct job *job, int jobs, struct error *err)
{
    const int terminal = job->setup->terminal;

    if (terminal >= 0 && !take_terminal(terminal, err))
        return false;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (terminal < 0)
            (void)fchmod(fd, 0666);
        if (!unix_send(job->line, "", 1, terminal >= 0 ? terminal : fd) || dup2(jobs, fd) < 0)
            return fail_errno(err, "send standard I/O to the guest");
    }
    return true;
}

static bool make_pair(int *ours, int *theirs, struct error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "socketpair");
    *ours = ends[0];
    *theirs = ends[1];
    return true;
}

/* The line is filled before the guest gets it, so the guest never waits on one. */
static bool send_job(struct job *job, int jobs, struct error *err)
{
    OWNED_FD order = write_order(job, err);
    OWNED_FD line = -1;
    OWNED_FD channel = -1;
    OWNED_FD exit_report = -1;

    if (order < 0 || !make_pair(&job->line, &line, err) || !make_pair(&job->channel, &channel, err) ||
        !make_pair(&job->exit_report, &exit_report, err) ||
        !message_send(job->setup->channel, &(struct message){.kind = MESSAGE_EXIT_REPORT}, exit_report, err))
        return false;
    if (!unix_send(job->line, "", 1, order) || !unix_send(job->line, "", 1, channel))
        return fail_errno(err, "send a job to the guest");
    if (!hand_over_stdio(job, jobs, err))
        return false;

    /* If the sandbox is gone already, the line's end says so. */
    (void)!unix_send(jobs, &(char){ERRAND_JOB}, 1, line);
    return true;
}

static bool hold_signals(struct job *job, struct error *err)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    job->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    return job->signals >= 0 || fail_errno(err, "signalfd");
}

static bool settle_down(const struct job *job, struct error *err)
{
    const struct machine none = {.pidfds = {-1, -1, -1}, .log = -1};
    const struct machine *machine = job->machine ? job->machine : &none;
    const int kept[] = {job->setup->channel, job->setup->terminal, job->line,    job->channel,
                        job->exit_report,    job->signals,         machine->log, machine->pidfds[0],
                        machine->pidfds[1],  machine->pidfds[2]};

    return fd_close_all_but(kept, COUNT_OF(kept), err) && credentials_drop_capabilities(err) &&
           ((prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && chdir("/") == 0) ||
            fail_errno(err, "tie the process to its warden"));
}

/* A guest that reads no notes only stops its own signals. */
static void tell_guest(const struct job *job, struct job_note note)
{
    (void)send(job->line, &note, sizeof note, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void tell_window(const struct job *job)
{
    struct winsize window;

    if (ioctl(job->setup->terminal, TIOCGWINSZ, &window) == 0)
        tell_guest(job, (struct job_note){.kind = NOTE_WINDOW, .size = {window.ws_row, window.ws_col}});
}

static void pass_memory_limit_on(struct job *job, int32_t pages)
{
    job->memory_limit = (uint64_t)pages * NOTE_PAGE_BYTES;
    tell_guest(job, (struct job_note){.kind = NOTE_MEMORY, .number = pages});
}

static void pass_signal_on(struct job *job, const struct signalfd_siginfo *caught)
{
    const int signal = (int)caught->ssi_signo;
    const bool queued = caught->ssi_code == SI_QUEUE;

    if (queued && signal == PIDS_ORDER)
        tell_guest(job, (struct job_note){.kind = NOTE_PIDS, .number = caught->ssi_int});
    else if (queued && signal == MEMORY_ORDER)
        pass_memory_limit_on(job, caught->ssi_int);
    else if (queued && signal == FREE_MEMORY_ORDER)
        tell_guest(job, (struct job_note){.kind = NOTE_FREE_MEMORY});
    else if (queued && signal == SIGNAL_ORDER)
        tell_guest(
            job, (struct job_note){.kind = caught->ssi_int & TO_ALL_PROCESSES ? NOTE_SIGNAL_ALL : NOTE_SIGNAL,
                                   .number = caught->ssi_int & ~TO_ALL_PROCESSES});
    else if (signal == SIGWINCH && job->setup->terminal >= 0)
        tell_window(job);
    else if (signal != SIGCHLD && signal != SIGPIPE)
        tell_guest(job,
                   (struct job_note){.kind = job->setup->plan->has_reaper ? NOTE_SIGNAL_GROUP : NOTE_SIGNAL,
                                     .number = signal});
}

static _Noreturn void give_up(const struct job *job, const struct error *err)
{
    struct message message = {.kind = MESSAGE_FAILED, .error = *err};
    struct error unheard;

    if (job->setup->channel >= 0)
        message_fail(job->setup->channel, err);
    _exit(message_send(job->exit_report, &message, -1, &unheard) ? 128 + SIGKILL : 1);
}

/* An exec's sandbox is its container's, whose own deputy says why it is gone. */
static _Noreturn void mourn(const struct job *job)
{
    struct error err = {.message = "the container's sandbox is gone"};

    if (job->machine)
        job->machine->explain_death(job->machine, job->phase == JOB_STARTED, &err);
    else if (job->phase == JOB_STARTED)
        kill(getpid(), SIGKILL);
    give_up(job, &err);
}

static void start(struct job *job)
{
    struct error gone;

    /* If it is, the line says how it ended. */
    (void)!message_say(job->channel, MESSAGE_START, &gone);
    job->phase = JOB_STARTED;
}

static void pass_command_on(struct job *job)
{
    struct message message;
    struct error err;
    OWNED_FD command = -1;

    if (!message_receive(job->setup->channel, &message, &command, &err) ||
        !message_require(&message, MESSAGE_COMMAND, &err) ||
        !message_send(job->channel, &message, command, &err))
        give_up(job, &err);
    job->phase = JOB_COMMANDED;
}

static void hear_warden(struct job *job)
{
    struct message message;
    struct termios settings;
    struct error err;

    if (!message_await(job->setup->channel, job->phase == JOB_CONFINED ? MESSAGE_START : MESSAGE_NONE,
                       &message, &err))
        give_up(job, &err);
    if (job->setup->terminal < 0 || tcgetattr(job->setup->terminal, &settings) < 0) {
        start(job);
        return;
    }
    job->phase = JOB_DUE;
    tell_window(job);
    tell_guest(job, (struct job_note){.kind = NOTE_NEWLINES, .number = (settings.c_oflag & ONLCR) != 0});
}

/* The channel's end after the start is a successful exec, and the warden hears of it in the same way. */
static void hear_process(struct job *job)
{
    struct message message;
    struct error err;

    if (!message_receive(job->channel, &message, NULL, &err)) {
        text_make_printable(err.message);
        give_up(job, &err);
    }

    const bool vacant = job->phase == JOB_BOOTING && job->setup->process->args.count == 0;
    if (message.kind == MESSAGE_CONFINED && (job->phase == JOB_BOOTING || job->phase == JOB_COMMANDED) &&
        (vacant ? text_is_empty(message.code.hex)
                : strspn(message.code.hex, "0123456789abcdef") == sizeof message.code.hex - 1)) {
        job->phase = vacant ? JOB_VACANT : JOB_CONFINED;
        if (!message_send(job->setup->channel, &message, -1, &err))
            give_up(job, &err);
        return;
    }
    fd_close(&job->channel);
    if (job->phase != JOB_STARTED)
        return;
    text_make_printable(message.error.message);
    if (message.kind == MESSAGE_EXEC_FAILED && !message_send(job->setup->channel, &message, -1, &err))
        give_up(job, &err);
    fd_close(&job->setup->channel);
}

/* The init of a pid namespace cannot die of its own signal, so the warden is told which it was. */
static _Noreturn void end_as(const struct job *job, int status)
{
    const int signal = WIFSIGNALED(status) && WTERMSIG(status) < NSIG ? WTERMSIG(status) : 0;
    const struct message message = {.kind = MESSAGE_SIGNALED, .number = (uint64_t)signal};
    struct error unheard;

    if (signal)
        (void)!message_send(job->exit_report, &message, -1, &unheard);
    _exit(signal ? 128 + signal : WEXITSTATUS(status));
}

/* Once for each, so that the warden, who reads them at the end, is never waited for. */
static void report_cap(struct job *job, enum limit limit)
{
    const struct message message = {.kind =
                                        limit == LIMIT_MEMORY ? MESSAGE_OUT_OF_MEMORY : MESSAGE_OUT_OF_PIDS,
                                    .number = job->memory_limit};
    struct error unheard;

    if (!(job->caps_hit & 1U << limit))
        (void)!message_send(job->exit_report, &message, -1, &unheard);
    job->caps_hit |= 1U << limit;
}

static void hear_guest(struct job *job)
{
    struct job_note note;

    if (TEMP_FAILURE_RETRY(recv(job->line, &note, sizeof note, MSG_TRUNC)) != sizeof note)
        mourn(job);
    if (note.kind == NOTE_ENDED)
        end_as(job, note.number);
    if (note.kind == NOTE_OUT_OF_MEMORY || note.kind == NOTE_OUT_OF_PIDS)
        report_cap(job, note.kind == NOTE_OUT_OF_MEMORY ? LIMIT_MEMORY : LIMIT_PIDS);
    if (note.kind == NOTE_DONE && job->phase == JOB_DUE)
        start(job);
}

static _Noreturn void give_up_on_boot(const struct job *job)
{
    struct error err;

    fail(&err, "%s", job->machine->if_late);
    give_up(job, &err);
}

static _Noreturn void watch(struct job *job)
{
    enum { CHANNEL, LINE, SIGNALS, WARDEN, MACHINE, WATCHED = MACHINE + MAX_MACHINE_PROCESSES };
    const struct machine *machine = job->machine;
    const int64_t deadline = machine && machine->boot_ms != NEVER ? clock_now_ms() + machine->boot_ms : NEVER;

    for (;;) {
        struct pollfd events[WATCHED] = {
            [CHANNEL] = {job->channel, POLLIN, 0},
            [LINE] = {job->line, POLLIN, 0},
            [SIGNALS] = {job->signals, POLLIN, 0},
            [WARDEN] = {job->setup->channel, POLLIN, 0},
        };
        struct signalfd_siginfo caught;

        for (size_t i = 0; i < MAX_MACHINE_PROCESSES; i++)
            events[MACHINE + i] = (struct pollfd){machine ? machine->pidfds[i] : -1, POLLIN, 0};
        (void)poll(events, WATCHED, job->phase == JOB_BOOTING ? clock_timeout_until(deadline) : -1);
        if (job->phase == JOB_BOOTING && clock_now_ms() >= deadline)
            give_up_on_boot(job);

        /* One at a time and in this order, so that what was said before an end is heard before it. */
        if (events[CHANNEL].revents)
            hear_process(job);
        else if (events[LINE].revents)
            hear_guest(job);
        else if (events[MACHINE].revents || events[MACHINE + 1].revents || events[MACHINE + 2].revents)
            mourn(job);

        /* Even if poll saw none, since a limit that was ordered before the start must come before it. */
        while (read(job->signals, &caught, sizeof caught) == sizeof caught)
            pass_signal_on(job, &caught);
        if (events[WARDEN].revents && job->setup->channel >= 0)
            (job->phase == JOB_VACANT ? pass_command_on : hear_warden)(job);
    }
}

void job_run(struct setup *setup, int jobs, const struct machine *machine)
{
    struct job job = {.setup = setup, .machine = machine, .memory_limit = setup->plan->microvm.memory};
    struct error err;

    if (!hold_signals(&job, &err) || !send_job(&job, jobs, &err) || !settle_down(&job, &err))
        message_fail(setup->channel, &err);
    watch(&job);
}
