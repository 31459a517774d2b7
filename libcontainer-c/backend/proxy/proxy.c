/* A proxy's watch over its one process in the sandbox. To the warden it speaks protocol/messages.h, as a
 * native process would, and to the agent protocol/frames.h. */
#include "libcontainer-c/backend/proxy/proxy.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/protocol/command.h"
#include "libcontainer-c/protocol/messages.h"
#include "libcontainer-c/protocol/report.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/utsname.h>
#include <termios.h>
#include <unistd.h>

struct proxy {
    struct setup *setup;
    const struct machine *machine; /* NULL for an exec */
    struct link link;              /* to the agent */
    enum awaited awaited;
    int64_t boot_deadline_ms; /* NEVER once the agent has answered */
    int exit_report;          /* the channel for telling the warden how the process ended */
    int signals;
    unsigned caps_hit; /* a bit for each enum limit that the warden has been told of */
    bool jobs_killed;
    uint64_t memory_limit; /* the memory limit inside the guest, in bytes */
};

static bool has_one_output(void)
{
    struct stat output;
    struct stat errors;

    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           same_file(&output, &errors);
}

static struct bytes pack_spec(const struct proxy *proxy)
{
    const struct setup *setup = proxy->setup;
    struct process_config process =
        command_of_plan(setup->arena, setup->launch->plan, setup->launch->execution);
    struct utsname names = {0};
    struct process_spec spec = {
        .config = {.process = &process,
                   .domainname = uname(&names) == 0 && !text_equal(names.domainname, "(none)")
                                     ? names.domainname
                                     : NULL,
                   .masked_paths = setup->config->masked_paths},
        .state = setup->state,
        .first = proxy->machine != NULL,
        .one_output = has_one_output(),
        .has_reaper = setup->plan->has_reaper,
        .lasting = setup->plan->lasting && proxy->machine,
        .share = setup->share,
        .own_filters = {setup->own_filters[0].program, setup->own_filters[1].program},
        .bundle_filter = setup->bundle_filter.program,
        .sandbox = proxy->machine ? proxy->machine->sandbox : NULL,
    };

    /* Here, because gVisor's kernel lacks the call that opens a file within a root. */
    workload_supply_home(setup, &process.env);
    spec.config.hooks.at[HOOK_START_CONTAINER] = setup->config->hooks.at[HOOK_START_CONTAINER];
    return process_spec_pack(setup->arena, &spec);
}

/* The workload sees a terminal of the agent's, so this one only carries bytes. Its ONLCR flag stays, to show
 * what the warden wants. The proxy leads its session, and so gets SIGWINCH when its size changes. */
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
 * warden's, and have no name. Their place is taken by the control link. */
static bool hand_over_stdio(const struct proxy *proxy, int control, struct error *err)
{
    const int terminal = proxy->setup->terminal;

    if (terminal >= 0 && !take_terminal(terminal, err))
        return false;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (terminal < 0)
            (void)fchmod(fd, 0666);
        if (!frame_pass(proxy->link.fd, (struct frame_header){FRAME_STDIO, (uint8_t)fd, 0, 0},
                        terminal >= 0 ? terminal : fd) ||
            dup2(control, fd) < 0)
            return fail_errno(err, "send standard I/O to the agent");
    }
    return true;
}

static bool request_process(struct proxy *proxy, int control, struct error *err)
{
    const struct message message = {.kind = MESSAGE_EXIT_REPORT};
    OWNED_FD agents = -1;
    OWNED_FD wardens = -1;
    int ours = -1;

    if (!unix_pair(SOCK_STREAM, &ours, &agents, err) ||
        !unix_pair(SOCK_SEQPACKET, &proxy->exit_report, &wardens, err) ||
        !message_send(proxy->setup->channel, &message, wardens, err))
        return false;
    proxy->link = link_open(ours, false);
    link_send_pieces(&proxy->link, 0, pack_spec(proxy));
    link_send(&proxy->link, FRAME_SPAWN, 0, NULL, 0);
    if (!hand_over_stdio(proxy, control, err))
        return false;

    /* If the sandbox is gone already, the end of the link says so. */
    (void)!frame_pass(control, (struct frame_header){.kind = FRAME_CONNECT}, agents);
    return true;
}

static bool settle_down(const struct proxy *proxy, struct error *err)
{
    const struct machine none = {.pidfds = {-1, -1, -1}, .log = -1};
    const struct machine *machine = proxy->machine ? proxy->machine : &none;
    const int kept[] = {proxy->setup->channel, proxy->setup->terminal, proxy->link.fd,
                        proxy->exit_report,    proxy->signals,         machine->log,
                        machine->pidfds[0],    machine->pidfds[1],     machine->pidfds[2]};

    return fd_close_all_but(kept, COUNT_OF(kept), err) && credentials_drop_capabilities(err) &&
           ((prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && chdir("/") == 0) ||
            fail_errno(err, "tie the process to its warden"));
}

static void request(struct proxy *proxy, enum frame_kind kind, int64_t number)
{
    link_send_number(&proxy->link, kind, 0, number);
}

static void pass_window_on(struct proxy *proxy)
{
    struct winsize window;

    if (ioctl(proxy->setup->terminal, TIOCGWINSZ, &window) == 0)
        request(proxy, FRAME_WINDOW, (int64_t)window.ws_row << 16 | window.ws_col);
}

static void pass_signal_on(struct proxy *proxy, const struct signalfd_siginfo *caught)
{
    const int signal = (int)caught->ssi_signo;
    const int number = caught->ssi_int;
    const bool queued = caught->ssi_code == SI_QUEUE;

    if (queued && signal == PIDS_REQUEST) {
        request(proxy, FRAME_LIMIT_PIDS, number);
    } else if (queued && signal == MEMORY_REQUEST) {
        proxy->memory_limit = (uint64_t)number * MEMORY_REQUEST_UNIT;
        request(proxy, FRAME_LIMIT_MEMORY, (int64_t)proxy->memory_limit);
    } else if (queued && signal == FREE_MEMORY_REQUEST) {
        request(proxy, FRAME_FREE_MEMORY, 0);
    } else if (queued && signal == SIGNAL_REQUEST) {
        request(proxy, number & TO_ALL_PROCESSES ? FRAME_SIGNAL_ALL : FRAME_SIGNAL,
                number & ~TO_ALL_PROCESSES);
    } else if (signal == SIGWINCH && proxy->setup->terminal >= 0) {
        pass_window_on(proxy);
    } else if (signal != SIGCHLD && signal != SIGPIPE) {
        request(proxy, proxy->setup->plan->has_reaper ? FRAME_SIGNAL_GROUP : FRAME_SIGNAL, signal);
    }
}

static _Noreturn void give_up(const struct proxy *proxy, const struct error *err)
{
    struct message message = {.kind = MESSAGE_FAILED, .error = *err};
    struct error unheard;

    if (proxy->setup->channel >= 0)
        message_fail(proxy->setup->channel, err);
    _exit(message_send(proxy->exit_report, &message, -1, &unheard) ? 128 + SIGKILL : 1);
}

/* Why an exec's sandbox is gone is for the container's proxy init to say. An agent of another release closes
 * a link that it cannot read. */
static _Noreturn void end_without_agent(const struct proxy *proxy)
{
    const bool started = proxy->awaited >= AWAIT_STARTED;
    struct error err = {.message = "the container's agent did not answer: if an earlier release of runcage "
                                   "started the container, restart it"};

    if (proxy->machine)
        proxy->machine->explain_death(proxy->machine, started, &err);
    else if (started)
        kill(getpid(), SIGKILL);
    give_up(proxy, &err);
}

static void pass_command_on(struct proxy *proxy)
{
    struct message message;
    struct bytes command;
    struct error err;
    OWNED_FD file = -1;

    if (!message_receive(proxy->setup->channel, &message, &file, &err) ||
        !message_require(&message, MESSAGE_COMMAND, &err) ||
        !file_read_fd(proxy->setup->arena, file, "the command", SIZE_MAX / 16, &command, &err))
        give_up(proxy, &err);
    link_send_pieces(&proxy->link, 0, command);
    link_send(&proxy->link, FRAME_COMMAND, 0, &message.share, sizeof message.share);
    proxy->awaited = AWAIT_READY;
}

/* In any other phase the warden has nothing to say, so its channel is readable only if it has died. */
static void pass_start_on(struct proxy *proxy)
{
    struct termios settings = {.c_oflag = ONLCR};
    struct message message;
    struct error err;

    if (!message_await(proxy->setup->channel, proxy->awaited == AWAIT_START ? MESSAGE_START : MESSAGE_NONE,
                       &message, &err))
        give_up(proxy, &err);
    if (proxy->setup->terminal >= 0 && tcgetattr(proxy->setup->terminal, &settings) == 0)
        pass_window_on(proxy);
    request(proxy, FRAME_START, (settings.c_oflag & ONLCR) != 0);
    proxy->awaited = AWAIT_STARTED;
}

/* The warden reads these only at the end, so each is sent once and the socket cannot fill up. */
static void report_cap(struct proxy *proxy, enum limit limit)
{
    const struct message message = {.kind =
                                        limit == LIMIT_MEMORY ? MESSAGE_OUT_OF_MEMORY : MESSAGE_OUT_OF_PIDS,
                                    .number = proxy->memory_limit};
    struct error unheard;

    if (!(proxy->caps_hit & 1U << limit))
        (void)!message_send(proxy->exit_report, &message, -1, &unheard);
    proxy->caps_hit |= 1U << limit;
}

static void pass_report_on(struct proxy *proxy, const struct report *report)
{
    struct message message = {
        .code = report->code, .error = report->error, .number = (uint64_t)report->signal};
    struct error err;

    switch (report->kind) {
    case FRAME_READY:
    case FRAME_EXEC_FAILED:
        proxy->boot_deadline_ms = NEVER;
        message.kind = report->kind == FRAME_READY ? MESSAGE_CONFINED : MESSAGE_EXEC_FAILED;
        if (!message_send(proxy->setup->channel, &message, -1, &err))
            give_up(proxy, &err);
        break;
    case FRAME_OUT_OF_MEMORY:
    case FRAME_OUT_OF_PIDS:
        report_cap(proxy, report->kind == FRAME_OUT_OF_MEMORY ? LIMIT_MEMORY : LIMIT_PIDS);
        break;
    case FRAME_JOBS_KILLED:
        proxy->jobs_killed = true;
        break;
    case FRAME_FAILED:
        give_up(proxy, &report->error);
    case FRAME_EXITED:
        if (proxy->jobs_killed)
            (void)!message_say(proxy->exit_report, MESSAGE_JOBS_KILLED, &err);

        /* The init of a pid namespace cannot die of its own signal, so the warden is told which it was. */
        message.kind = MESSAGE_SIGNALED;
        if (report->signal)
            (void)!message_send(proxy->exit_report, &message, -1, &err);
        _exit(report->exit_status);
    default:
        break;
    }

    /* A lasting sandbox's init never gets a command. */
    if (proxy->awaited == AWAIT_COMMAND && proxy->setup->plan->lasting)
        proxy->awaited = AWAIT_START;

    /* The warden takes the end of the channel for the start, as it does natively. */
    if (proxy->awaited == AWAIT_EXIT)
        fd_close(&proxy->setup->channel);
}

static void hear_agent(struct proxy *proxy)
{
    struct frame frame;
    struct report report;
    enum link_result result;

    if (!link_receive(&proxy->link))
        end_without_agent(proxy);
    while ((result = link_take(&proxy->link, &frame)) == LINK_FRAME &&
           report_read(&frame, &proxy->awaited, &report))
        pass_report_on(proxy, &report);
    if (result != LINK_EMPTY)
        give_up(proxy, &(struct error){.message = "the sandbox's agent broke the protocol"});
}

static _Noreturn void watch(struct proxy *proxy)
{
    enum { AGENT, SIGNALS, WARDEN, MACHINE, WATCHED = MACHINE + MAX_MACHINE_PROCESSES };
    const struct machine *machine = proxy->machine;
    struct signalfd_siginfo caught;
    struct error err;

    for (;;) {
        /* A link that has closed is noticed when it is read. */
        (void)!link_flush(&proxy->link);

        struct pollfd events[WATCHED] = {
            [AGENT] = link_interest(&proxy->link),
            [SIGNALS] = {proxy->signals, POLLIN, 0},
            [WARDEN] = {proxy->setup->channel, POLLIN, 0},
        };
        for (size_t i = 0; i < MAX_MACHINE_PROCESSES; i++)
            events[MACHINE + i] = (struct pollfd){machine ? machine->pidfds[i] : -1, POLLIN, 0};
        (void)poll(events, WATCHED, clock_timeout_until(proxy->boot_deadline_ms));
        if (machine && clock_now_ms() >= proxy->boot_deadline_ms && !fail(&err, "%s", machine->if_late))
            give_up(proxy, &err);

        /* In this order, so that what the agent said before the machine ended is heard first. */
        if (events[AGENT].revents & ~POLLOUT)
            hear_agent(proxy);
        else if (events[MACHINE].revents || events[MACHINE + 1].revents || events[MACHINE + 2].revents)
            end_without_agent(proxy);

        /* Even if poll saw none, since a limit that was requested before the start must come before it. */
        while (read(proxy->signals, &caught, sizeof caught) == sizeof caught)
            pass_signal_on(proxy, &caught);
        if (events[WARDEN].revents && proxy->setup->channel >= 0)
            (proxy->awaited == AWAIT_COMMAND ? pass_command_on : pass_start_on)(proxy);
    }
}

void proxy_run(struct setup *setup, int control, const struct machine *machine)
{
    struct error err;
    struct proxy proxy = {
        .signals = signals_hold_all(&err),
        .setup = setup,
        .machine = machine,
        .awaited = setup->process->args.count == 0 ? AWAIT_VACANT : AWAIT_READY,
        .boot_deadline_ms = machine && machine->boot_ms != NEVER ? clock_now_ms() + machine->boot_ms : NEVER,
        .memory_limit = setup->plan->microvm.memory,
    };

    if (proxy.signals < 0 || !request_process(&proxy, control, &err) || !settle_down(&proxy, &err))
        message_fail(setup->channel, &err);
    watch(&proxy);
}
