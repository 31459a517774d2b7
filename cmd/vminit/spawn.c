/* From a job's order to its start, by the steps that a warden takes on the host. */
#include "cmd/vminit/vminit.h"

#include "base/fd.h"
#include "libcontainer-c/linux/terminal.h"
#include "libcontainer-c/protocol/command.h"
#include "libcontainer-c/protocol/messages.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { EXEC_PATIENCE_S = 15 };

static void tell(struct guest *guest, const struct job *job, const struct message *message)
{
    link_say(&guest->link, FRAME_MESSAGE, job->id, message, sizeof *message);
}

/* An exec is under the terms that came with the first job. The host's CPUs and nodes are not the guest's. */
static void draw_up_plan(const struct guest *guest, struct job *job, const struct order *order)
{
    struct config config = order->saved_plan ? order->saved_plan->config : guest->first->plan.sandbox.config;

    config.process = order->config.process;
    job->plan = plan_from_config(&config);
    job->plan.process.config.exec_cpu_affinity = (struct cpu_affinity){0};
    job->plan.sandbox.config.hooks = order->config.hooks;
    job->plan.sandbox.config.domainname = order->config.domainname;
    if (order->saved_plan && order->saved_plan->kills_one_process)
        job->plan.sandbox.out_of_memory = OOM_ENDS_PROCESS;
    job->plan.sandbox.has_reaper = !order->as_pid_1;
    job->launch = (struct launch){
        .plan = &job->plan,
        .cgroup = &guest->cgroup,
        .state = order->state,
        .own_filters = order->own_filters,
        .bundle_filter = &order->bundle_filter,
        .stdio = {-1, -1, -1},
    };
    job->launch.state.rootfs = "/";
}

static bool make_pipes(struct job *job, bool one_output, struct error *err)
{
    for (int stream = STDIN_FILENO; stream <= (one_output ? STDOUT_FILENO : STDERR_FILENO); stream++) {
        const bool input = stream == STDIN_FILENO;
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
            return fail_errno(err, "pipe");
        job->launch.stdio[stream] = ends[input ? 0 : 1];
        job->flows[stream] = input ? flow_receiving(&job->arena, ends[1], job->id, stream)
                                   : flow_sending(ends[0], job->id, stream);
    }
    if (one_output)
        job->launch.stdio[STDERR_FILENO] = fcntl(job->launch.stdio[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
    return job->launch.stdio[STDERR_FILENO] >= 0 || fail_errno(err, "copy a descriptor");
}

static bool attach_terminal(struct job *job, struct error *err)
{
    const int master = job->sandbox.terminal;

    flows_close(job->flows);
    job->flows[STDIN_FILENO] =
        flow_receiving(&job->arena, fcntl(master, F_DUPFD_CLOEXEC, 0), job->id, STDIN_FILENO);
    job->flows[STDOUT_FILENO] = flow_sending(fcntl(master, F_DUPFD_CLOEXEC, 0), job->id, STDOUT_FILENO);
    job->peer = terminal_open_peer(master, err);
    return job->peer >= 0;
}

static bool find_place(struct guest *guest, struct job *job, const struct order *order, struct error *err)
{
    if (order->saved_plan) {
        struct handles *handles = arena_alloc(&job->arena, 1, sizeof *handles);

        guest->first = job;
        job->launch.handles = handles;
        return container_prepare(guest, job, order->saved_plan->networked, handles, err);
    }

    struct exec_target *exec_target = arena_alloc(&job->arena, 1, sizeof *exec_target);
    *exec_target =
        (struct exec_target){.init = guest->first->sandbox.pidfd, .pid = guest->first->sandbox.pid};
    job->launch.exec_target = exec_target;
    return guest->first->phase <= JOB_STARTED || fail(err, "cannot exec in a stopped container");
}

/* Nothing else is served during a set-up, and a workload can stop an exec's process. */
static bool bound_wait(const struct job *job, struct error *err)
{
    const struct timeval patience = {.tv_sec = EXEC_PATIENCE_S};

    return !job->launch.exec_target ||
           setsockopt(job->sandbox.channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 ||
           fail_errno(err, "bound the wait for an exec");
}

static bool spawn(struct guest *guest, struct job *job, struct bytes packed, struct error *err)
{
    struct order *order = arena_alloc(&job->arena, 1, sizeof *order);

    packed.data = memcpy(arena_alloc(&job->arena, packed.length + 1, 1), packed.data, packed.length);
    if (!order_unpack(&job->arena, packed, order, err))
        return false;
    draw_up_plan(guest, job, order);

    const bool spawned = find_place(guest, job, order, err) && make_pipes(job, order->one_output, err) &&
                         backend_spawn(&job->launch, &job->sandbox, err);
    FOR_EACH_IN_ARRAY (fd, job->launch.stdio)
        fd_close(fd);
    return spawned && bound_wait(job, err) && backend_mount(&job->arena, &job->sandbox, err) &&
           (job->sandbox.terminal < 0 || attach_terminal(job, err)) &&
           backend_confine(&job->arena, &job->launch, &job->sandbox, err);
}

/* The deputy gives up on a failure, and then the job is dropped. */
static void tell_confinement(struct guest *guest, struct job *job, bool confined, struct message *message)
{
    message->kind = confined ? MESSAGE_CONFINED : MESSAGE_FAILED;
    message->code = job->sandbox.code;
    if (!confined && guest->first)
        container_report_caps(guest);
    tell(guest, job, message);
}

void job_spawn(struct guest *guest, struct job *job, struct bytes order)
{
    struct message message = {0};

    tell_confinement(guest, job, spawn(guest, job, order, &message.error), &message);
}

void job_command(struct guest *guest, struct job *job, struct bytes command)
{
    struct message message = {0};

    command.data = memcpy(arena_alloc(&job->arena, command.length + 1, 1), command.data, command.length);
    tell_confinement(guest, job,
                     command_unpack(&job->arena, command, &job->plan.process.config, &message.error) &&
                         backend_command(&job->launch, &job->sandbox, &message.error),
                     &message);
}

void job_start(struct job *job)
{
    struct error dead;

    if (job->phase == JOB_WAITING && backend_start(&job->sandbox, &dead))
        job->phase = JOB_STARTED;
}

void job_hear_start_result(struct guest *guest, struct job *job)
{
    struct message message = {0};
    const enum start_result result = backend_start_result(&job->sandbox, &message.error);

    message.kind = result == START_FAILED ? MESSAGE_FAILED : MESSAGE_EXEC_FAILED;
    if (result != START_DONE)
        tell(guest, job, &message);
    link_say(&guest->link, FRAME_HANG_UP, job->id, NULL, 0);
}

/* From the container's own /proc, so that the pids are those that the workload knows. */
void job_list_processes(const struct guest *guest, struct job *job)
{
    OWNED_FD proc =
        open(arena_format(&job->arena, "/proc/%d/root/proc", guest->first->sandbox.pid), O_PATH | O_CLOEXEC);
    const int table = memfd_create("table", MFD_CLOEXEC);

    process_table_write(proc, UINT32_MAX, table);
    (void)lseek(table, 0, SEEK_SET);
    job->flows[STDOUT_FILENO] = flow_sending(table, job->id, STDOUT_FILENO);
    job->phase = JOB_REPORTED;
}
