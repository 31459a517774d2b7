/* From a job's line to its process. */
#include "cmd/guest/guest.h"

#include "base/fd.h"
#include "libcontainer-c/backend/native/native.h"
#include "libcontainer-c/linux/scheduling.h"
#include "libcontainer-c/linux/unix_socket.h"
#include "libcontainer-c/protocol/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

/* gVisor has no openat2. Here no device is the host's, and no root but the workload's to leave. */
static int open_script(int root, const char *path, struct error *err)
{
    struct statfs system;
    struct stat status;

    (void)root;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && statfs(path, &system) == 0 &&
        system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC)
        return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    fail(err, "not a regular file");
    return -1;
}

static bool take_stdio(const int fds[JOB_DESCRIPTORS], int terminal, struct error *err)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(terminal >= 0 ? terminal : fds[JOB_INPUT + fd], fd) < 0)
            return fail_errno(err, "set up descriptor %d", fd);
    return true;
}

/* The leader of a session cannot call setpgid, as some programs do when they start. */
static bool lead_group(const struct order *order, int terminal, struct error *err)
{
    return (order->as_pid_1 || terminal >= 0 ? setsid() : setpgid(0, 0)) >= 0 ||
           fail_errno(err, "start a process group");
}

/* A system call costs a lot in here, and to keep what the bounding set lacks anyway saves one each. */
static void spare_absent_capabilities(struct arena *arena, struct capabilities *capabilities)
{
    static const char label[] = "\nCapBnd:\t";
    struct bytes status;
    struct error unread;
    const char *found = file_read(arena, AT_FDCWD, "/proc/self/status", 1 << 16, &status, &unread)
                            ? strstr(status.data, label)
                            : NULL;
    char *end = NULL;
    const uint64_t held = found ? strtoull(found + strlen(label), &end, 16) : 0;

    if (found && *end == '\n')
        capabilities->bounding |= ~held;
}

/* The CPUs in here are gVisor's own, so the mask changes what programs count and not where they run. */
static bool narrow_affinity(const struct setup *setup, struct error *err)
{
    return setup->share.cpus == 0 ||
           affinity_set(arena_format(setup->arena, "0-%u", MIN(setup->share.cpus, CPU_SETSIZE) - 1), err);
}

/* Linux keeps signals from pid 1 and gVisor does not, so a root inside with CAP_KILL could stop or end the
 * guest. A job in a pid namespace of its own has no parent that it can name. */
static bool shield_guest(struct error *err)
{
    static const int calls[] = {SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo};

    if (getppid() == 1)
        FOR_EACH_IN_ARRAY (call, calls)
            if (!filter_out_command(*call, 1, err))
                return false;
    return true;
}

/* The environment is complete as it comes, and there is no keyring to leave. */
static _Noreturn void become_job(struct arena *arena, const struct order *order,
                                 const int fds[JOB_DESCRIPTORS], int terminal, int demands)
{
    const struct plan plan = plan_from_config(&order->config);
    struct setup setup = {
        .arena = arena,
        .launch = &(struct launch){.plan = &plan, .request.no_new_keyring = true},
        .plan = &plan.sandbox,
        .config = &plan.sandbox.config,
        .process = order->config.process,
        .channel = fds[JOB_CHANNEL],
        .own_filters = {order->own_filters[0], order->own_filters[1]},
        .bundle_filter = order->bundle_filter,
        .root = -1,
        .state = order->state,
        .terminal = -1,
        .share = order->share,
        .open_script = open_script,
        .has_default_actions = true,
    };
    struct error err;

    spare_absent_capabilities(arena, &order->config.process->capabilities);
    if (!take_stdio(fds, terminal, &err) || !lead_group(order, terminal, &err) ||
        (order->first && (!populate_kernel_files(order, terminal, &err) || !populate_share(&setup, &err))) ||
        (terminal >= 0 && !keys_start_signaller(terminal, demands, &err)) || !shield_guest(&err) ||
        !workload_confine(&setup, &err) || !narrow_affinity(&setup, &err) ||
        !workload_run_start_hooks(&setup, &err))
        message_fail(setup.channel, &err);
    workload_become(&setup);
}

static bool read_order(struct arena *arena, int line, int fds[JOB_DESCRIPTORS], struct order *order,
                       struct error *err)
{
    struct bytes packed;
    char byte = 0;

    for (int i = 0; i < JOB_DESCRIPTORS; i++)
        if (unix_receive(line, &byte, 1, &fds[i]) != 1 || fds[i] < 0)
            return fail(err, "the guest has no room for another job's descriptors");
    return file_read_fd(arena, fds[JOB_ORDER], "the order", SIZE_MAX / 16, &packed, err) &&
           order_unpack(arena, packed, order, err);
}

/* Every later child is born in the first one's pid namespace. */
static bool spawn(struct job *job, int fds[JOB_DESCRIPTORS], struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD terminal = -1;
    OWNED_FD demands = -1;
    int ends[2];
    struct order order;

    if (!read_order(&arena, job->line, fds, &order, err))
        return false;

    const struct process_config *process = order.config.process;
    FOR_EACH (limit, process->rlimits)
        if (order.first && limit->resource == RLIMIT_NPROC)
            job->pids = (int64_t)limit->hard;
    if (process->terminal) {
        job->outer = fcntl(fds[JOB_INPUT], F_DUPFD_CLOEXEC, 0);
        terminal = terminal_make(job, process->console_size, err);
        if (terminal < 0)
            return false;
        if (fchown(terminal, process->user.uid, (gid_t)-1) < 0)
            return fail_errno(err, "hand the terminal to user %u", process->user.uid);
        if (pipe2(ends, O_CLOEXEC) < 0)
            return fail_errno(err, "pipe");
        demands = ends[0];
        job->demands = ends[1];
        (void)fcntl(job->demands, F_SETFL, O_NONBLOCK);
    }
    if (order.first && order.as_pid_1 && unshare(CLONE_NEWPID) < 0)
        return fail_errno(err, "create a pid namespace inside gVisor");
    job->pid = fork();
    if (job->pid == 0)
        become_job(&arena, &order, fds, terminal, demands);
    if (job->pid > 0 && order.first && !order.as_pid_1) {
        job->leftovers.output = fd_take(&fds[JOB_OUTPUT]);
        job->leftovers.errors = fd_take(&fds[JOB_ERRORS]);
    }
    return job->pid > 0 || fail_errno(err, "fork inside gVisor");
}

struct job job_spawn(int line)
{
    struct job job = {.line = line,
                      .master = -1,
                      .outer = -1,
                      .demands = -1,
                      .leftovers = {.own_user = GUEST_ID, .output = -1, .errors = -1}};
    int fds[JOB_DESCRIPTORS] = {-1, -1, -1, -1, -1};
    struct message failure = {.kind = MESSAGE_FAILED};
    struct error unheard;

    if (!spawn(&job, fds, &failure.error)) {
        (void)!message_send(fds[JOB_CHANNEL], &failure, -1, &unheard);
        job.pid = 0;
        fd_close(&job.line);
        terminal_close(&job);
    }
    FOR_EACH_IN_ARRAY (fd, fds)
        fd_close(fd);
    return job;
}
