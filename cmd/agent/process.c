/* The life of one process, from its spec to the report of its end. */
#include "cmd/agent/agent.h"

#include "base/clock.h"
#include "base/fd.h"
#include "cmd/agent/spawner.h"
#include "libcontainer-c/linux/terminal.h"
#include "libcontainer-c/protocol/messages.h"
#include "libcontainer-c/protocol/report.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* What a process's two pipes can hold. More can only come from a child that it left behind. */
enum { MAX_DRAINED_BYTES = 2 << 20 };

enum { GRACE_MS = 2000, READER_PATIENCE_MS = 30000 };

struct process *process_add(struct agent *agent, struct link *link, uint32_t id)
{
    struct arena arena = {0};
    struct process *process = arena_alloc(&arena, 1, sizeof *process);

    *process =
        (struct process){.arena = arena,
                         .link = link,
                         .id = id,
                         .channel = -1,
                         .stdio = {-1, -1, -1},
                         .flows = NO_FLOWS,
                         .terminal = {.master = -1, .peer = -1, .typed = -1, .shown = -1, .signaller = -1}};
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the list holds pointers, so a process stays in place */
    LIST_PUSH(&agent->arena, agent->processes, process);
    return process;
}

static void report(const struct process *process, enum frame_kind kind, const void *payload, size_t length)
{
    link_send(process->link, kind, process->id, payload, length);
}

void process_report_cap(struct process *process, enum limit limit)
{
    if (!(process->caps_hit & 1U << limit))
        report(process, limit == LIMIT_MEMORY ? FRAME_OUT_OF_MEMORY : FRAME_OUT_OF_PIDS, NULL, 0);
    process->caps_hit |= 1U << limit;
}

void process_report_killed_jobs(struct process *process)
{
    report(process, FRAME_JOBS_KILLED, NULL, 0);
}

static void close_stdio(struct process *process)
{
    FOR_EACH_IN_ARRAY (fd, process->stdio)
        fd_close(fd);
}

/* The host answers a failure by dropping the process. */
static void report_failure(struct process *process, const struct error *err)
{
    report(process, FRAME_FAILED, err, sizeof *err);
    fd_close(&process->channel);
    close_stdio(process);
}

static bool prepare_stdio(struct process *process, struct error *err)
{
    const int last = process->spec.one_output ? STDOUT_FILENO : STDERR_FILENO;
    int *stdio = process->stdio;
    int ends[2];

    process->has_flows = !process->link->takes_descriptors;
    for (int stream = STDIN_FILENO; process->has_flows && stream <= last; stream++) {
        const bool input = stream == STDIN_FILENO;

        if (pipe2(ends, O_CLOEXEC) < 0)
            return fail_errno(err, "pipe");

        /* A program reopens its pipes as /dev/stdout, and a request's user is not known yet. */
        if (process->is_requested)
            (void)fchmod(ends[0], 0666);
        stdio[stream] = ends[input ? 0 : 1];
        process->flows[stream] = input ? flow_receiving(&process->arena, ends[1], process->id, stream)
                                       : flow_sending(ends[0], process->id, stream);
    }
    if (process->has_flows && last == STDOUT_FILENO)
        stdio[STDERR_FILENO] = fcntl(stdio[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
    if (stdio[STDIN_FILENO] < 0 || stdio[STDOUT_FILENO] < 0 || stdio[STDERR_FILENO] < 0)
        return fail(err, "the agent has no room for another process's descriptors");
    if (!process->has_terminal)
        return true;

    /* The streams begin in attach_terminal. Were the pipes read until then, their closing would end them. */
    flows_close(process->flows);
    if (process->has_flows)
        return true;
    process->terminal.typed = fcntl(stdio[STDIN_FILENO], F_DUPFD_CLOEXEC, 0);
    process->terminal.shown = fcntl(stdio[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
    return (fcntl(process->terminal.typed, F_SETFL, O_NONBLOCK) == 0 &&
            fcntl(process->terminal.shown, F_SETFL, O_NONBLOCK) == 0) ||
           fail_errno(err, "keep the host's end of the terminal");
}

static bool spawn(struct agent *agent, struct process *process, struct bytes spec, struct error *err)
{
    if (!agent->kernel->spawn)
        return fail(err, "this agent only runs commands and operations");
    if (!process_spec_unpack(&process->arena, spec, &process->spec, err))
        return false;
    if (process->spec.first && !agent->first)
        agent->first = process;
    else if (!agent->first || agent->first->pid <= 0 || agent->first->phase >= PROCESS_DEAD)
        return fail(err, "cannot exec in a stopped container");
    process->has_terminal = process->spec.config.process->terminal;
    return prepare_stdio(process, err) && agent->kernel->spawn(agent, process, err);
}

void process_spawn(struct agent *agent, struct process *process, struct bytes spec)
{
    struct error err = {0};

    if (!spawn(agent, process, spec, &err))
        report_failure(process, &err);
    close_stdio(process);
}

static bool run(struct agent *agent, struct process *process, struct error *err)
{
    if (!run_request_unpack(&process->arena, process->packed_request, &process->request, err))
        return false;
    process->has_terminal = process->request.terminal;
    return prepare_stdio(process, err) && agent->kernel->run(agent, process, err);
}

void process_run(struct agent *agent, struct process *process, struct bytes request)
{
    struct error err = agent->unable;

    process->is_requested = true;
    process->packed_request = request;
    if (*err.message || !run(agent, process, &err))
        report_failure(process, &err);
    if (process->pid > 0)
        close_stdio(process);
}

/* A child that was killed at its birth may have been reaped before its pid was known. */
static bool welcome_child(struct process *process, pid_t pid, struct error *err)
{
    if (process->pid > 0 || waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) < 0)
        return fail(err, "the process was killed as it started");
    process->pid = pid;
    if (!spawner_equip_child(process->channel, process->stdio, process->packed_request, err))
        return false;
    close_stdio(process);
    if (process->early_signal)
        kill(pid, process->early_signal);
    return true;
}

void process_give_command(struct process *process, struct bytes command, struct share share)
{
    struct error err = {0};
    OWNED_FD file = file_in_memory("command", command, &err);

    if (file < 0 || !message_send(process->channel,
                                  &(struct message){.kind = MESSAGE_COMMAND, .share = share}, file, &err))
        report_failure(process, &err);
}

/* If the child has died, the report of its end follows. */
void process_release(struct process *process)
{
    struct error dead;

    if (process->phase == PROCESS_WAITING && message_say(process->channel, MESSAGE_START, &dead))
        process->phase = PROCESS_STARTING;
}

static bool attach_terminal(struct process *process, int master, struct error *err)
{
    terminal_attach(&process->terminal, master);
    if (process->has_flows) {
        flows_close(process->flows);
        process->flows[STDIN_FILENO] =
            flow_receiving(&process->arena, fcntl(master, F_DUPFD_CLOEXEC, 0), process->id, STDIN_FILENO);
        process->flows[STDOUT_FILENO] =
            flow_sending(fcntl(master, F_DUPFD_CLOEXEC, 0), process->id, STDOUT_FILENO);
    }
    process->terminal.peer = terminal_open_peer(master, err);
    return process->terminal.peer >= 0;
}

static void report_ready(const struct process *process, const struct message *message)
{
    const struct run_ready ready = {message->code, (uint32_t)message->number};

    if (process->is_requested)
        report(process, FRAME_READY, &ready, sizeof ready);
    else
        report(process, FRAME_READY, &message->code, sizeof message->code);
}

static void report_start(struct process *process, struct message *message)
{
    struct error *error = &message->error;

    process->phase = PROCESS_RUNNING;
    if (message->kind != MESSAGE_EXEC_FAILED) {
        report(process, FRAME_STARTED, NULL, 0);
        return;
    }
    if (process->is_requested && error->code != E2BIG && !errno_is_trouble(error->code))
        error->code = error->code == ENOENT ? ERROR_PROGRAM_NOT_FOUND : ERROR_PROGRAM_NOT_EXECUTABLE;
    report(process, FRAME_EXEC_FAILED, error, sizeof *error);
}

/* A successful exec closes the channel. A reaper says MESSAGE_STARTED instead, and keeps the channel to tell
 * which signal killed its command, since pid 1 cannot die of that signal itself. */
void process_hear_child(struct agent *agent, struct process *process)
{
    struct message message;
    struct error err = {0};
    OWNED_FD fd = -1;

    if (!message_receive(process->channel, &message, &fd, &err) ||
        (message.kind == MESSAGE_SPAWNED && !welcome_child(process, (pid_t)message.number, &err)) ||
        (message.kind == MESSAGE_TERMINAL && !attach_terminal(process, fd_take(&fd), &err))) {
        agent->kernel->check_caps(agent);
        report_failure(process, &err);
        return;
    }
    if (message.kind == MESSAGE_CONFINED)
        report_ready(process, &message);
    else if (message.kind == MESSAGE_SIGNALED)
        process->status = W_EXITCODE(0, (int)message.number);
    else if (message.kind == MESSAGE_JOBS_KILLED)
        process_report_killed_jobs(process);
    else if (message.kind == MESSAGE_NONE)
        fd_close(&process->channel);
    if (process->phase == PROCESS_STARTING &&
        (message.kind == MESSAGE_EXEC_FAILED || message.kind == MESSAGE_STARTED ||
         message.kind == MESSAGE_NONE))
        report_start(process, &message);
}

/* A process leads a group only once it has got that far. */
void process_signal_group(const struct process *process, int signal)
{
    if (process->pid > 0 && process->phase < PROCESS_DEAD && kill(-process->pid, signal) < 0)
        kill(process->pid, signal);
}

/* The kernel gives a dead leader's pid to nobody else while its group has a member. So if a process has that
 * pid, the group is gone, and one of that number is someone else's. */
static void signal_orphaned_group(pid_t leader, int signal)
{
    if (kill(leader, 0) < 0 && errno == ESRCH)
        kill(-leader, signal);
}

void process_signal_requested(struct process *process, bool to_group, int signal)
{
    const bool is_alive = process->phase < PROCESS_DEAD;

    process->killed_by_host |= signal == SIGKILL && is_alive;
    if (process->pid == 0)
        process->early_signal = process->killed_by_host ? SIGKILL : signal;
    else if (is_alive && to_group)
        process_signal_group(process, signal);
    else if (is_alive)
        kill(process->pid, signal);
    else if (to_group)
        signal_orphaned_group(process->pid, signal);
}

static void note_death(struct agent *agent, struct process *process, int status)
{
    /* What it said before it died is reported before its end. */
    while (poll(&(struct pollfd){process->channel, POLLIN, 0}, 1, 0) > 0)
        process_hear_child(agent, process);
    fd_close(&process->channel);
    process->status = process->status ? process->status : status;
    process->phase = PROCESS_DEAD;

    /* Linux hangs up on a terminal's foreground job when the session's leader dies, and gVisor does not. */
    if (process->is_requested && process->terminal.signaller >= 0)
        keys_signal(&process->terminal, SIGHUP);

    /* The warden decides how long a command's output may wait for its reader, and for its children. */
    process->drain_until_ms = process->is_requested ? NEVER : clock_now_ms() + READER_PATIENCE_MS;
    if (process != agent->first && !process->is_requested && process->terminal.master < 0)
        process->grace_until_ms = clock_now_ms() + GRACE_MS;
    if (process->has_flows)
        report(process, FRAME_DRAINING, NULL, 0);
}

void process_reap_all(struct agent *agent)
{
    const int flags = WNOHANG | (agent->kernel->stops_orphaned_groups ? WUNTRACED : 0);
    int status = 0;

    for (pid_t pid; (pid = waitpid(-1, &status, flags)) > 0;) {
        FOR_EACH (place, agent->processes) {
            if ((*place)->pid != pid || (*place)->phase >= PROCESS_DEAD)
                continue;

            /* An editor stops itself on Ctrl-Z. Linux ignores that where no shell could continue it. */
            if (!WIFSTOPPED(status))
                note_death(agent, *place, status);
            else if (WSTOPSIG(status) == SIGTSTP)
                process_signal_group(*place, SIGCONT);
        }
    }
}

/* A daemon that has kept an exec's output would die of SIGPIPE if nobody read it. */
static void discard_rest(int output)
{
    struct error err;
    char discarded[4096];

    if (output < 0 || fork() != 0)
        return;
    if (fd_close_from(STDERR_FILENO + 1, output, &err) && fcntl(output, F_SETFL, 0) == 0)
        while (read(output, discarded, sizeof discarded) > 0)
            continue;
    _exit(0);
}

/* As pipes do, the streams of a process of FRAME_RUN stay open for the children that it left behind. */
static bool drain_open_flows(struct process *process)
{
    bool delivered = true;

    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        struct flow *flow = &process->flows[stream];

        for (size_t moved = 1; moved > 0 && process->drained <= MAX_DRAINED_BYTES; process->drained += moved)
            moved = flow_serve(flow, process->link);
        delivered &= flow->held == 0;
    }
    return delivered;
}

/* Returns whether the host has passed on all that the process wrote. */
static bool drain_flows(struct process *process, bool has_grace)
{
    bool delivered = true;

    if (process->is_requested && !process->has_terminal)
        return drain_open_flows(process);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        struct flow *flow = &process->flows[stream];

        while (flow_interest(flow).fd >= 0) {
            const size_t moved = flow_serve(flow, process->link);

            if (has_grace)
                break;
            process->drained += moved;
            if (moved > 0 && process->drained <= MAX_DRAINED_BYTES)
                continue;
            if (process->grace_until_ms)
                discard_rest(flow->fd);
            flow_end(flow, process->link);
        }
        delivered &= flow->fd < 0 && flow->held == 0;
    }
    return delivered;
}

int64_t process_see_out(struct agent *agent, struct process *process)
{
    const int64_t now = clock_now_ms();
    const bool has_grace = now < process->grace_until_ms;

    if (!drain_flows(process, has_grace))
        return has_grace ? process->grace_until_ms : NEVER;
    if (process == agent->first && agent->kernel->lingers(agent)) {
        process->drain_until_ms = now + READER_PATIENCE_MS;
        return clock_now_ms() + agent->kernel->linger_interval_ms;
    }
    if (!conduits_drain(agent->conduits, process)) {
        if (!process->is_cut_short)
            return NEVER;
        process->status = W_EXITCODE(0, SIGKILL);
    }
    if (!terminal_drain(&process->terminal) && now < process->drain_until_ms)
        return process->drain_until_ms;
    terminal_close(&process->terminal);
    agent->kernel->check_caps(agent);
    link_send_number(process->link, FRAME_EXITED, process->id, process->status);
    process->phase = PROCESS_REPORTED;
    return NEVER;
}

void agent_exit(struct agent *agent)
{
    if (agent->kernel->tear_down)
        agent->kernel->tear_down(agent);
    exit(0);
}

void process_drop(struct agent *agent, struct process **place)
{
    struct process *process = *place;
    struct arena arena = process->arena;

    process_signal_group(process, SIGKILL);
    if (process == agent->first)
        agent_exit(agent);
    for (int stream = STDOUT_FILENO; process->is_requested && stream <= STDERR_FILENO; stream++)
        discard_rest(process->has_terminal ? -1 : process->flows[stream].fd);
    conduits_disown(agent->conduits, process);
    close_stdio(process);
    fd_close(&process->channel);
    flows_close(process->flows);
    terminal_close(&process->terminal);
    *place = agent->processes.items[--agent->processes.count];
    arena_free(&arena);
}
