/* Forks the reaper and the workload's processes inside gVisor. */
#include "cmd/agent/gvisor/gvisor.h"

#include "base/fd.h"
#include "base/unix_message.h"
#include "cmd/agent/child.h"
#include "libcontainer-c/isolation/share.h"
#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/protocol/messages.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The child's ends. The last two are -1 without a terminal. */
struct child_fds {
    int channel, terminal, signaller;
};

static void child_fds_close(struct child_fds *fds)
{
    fd_close(&fds->channel);
    fd_close(&fds->terminal);
    fd_close(&fds->signaller);
}

/* gVisor has no openat2. Here no device is the host's, and no root but the workload's to leave. */
static int open_script(int root, const char *path, struct error *err)
{
    struct statfs system;
    struct stat status;

    (void)root;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && statfs(path, &system) == 0 &&
        system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC)
        return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fail_fd(err, "not a regular file");
}

/* A system call costs a lot in here, and to keep what the bounding set lacks anyway saves one each. */
static void spare_absent_capabilities(struct arena *arena, struct capabilities *capabilities)
{
    struct bytes status;
    struct error unread;

    if (!file_read(arena, AT_FDCWD, "/proc/self/status", 1 << 16, &status, &unread))
        return;

    const char *held = proc_status_field(arena, status.data, "\nCapBnd:\t");
    if (strlen(held) == 16 && strspn(held, "0123456789abcdef") == 16)
        capabilities->bounding |= ~strtoull(held, NULL, 16);
}

/* Linux keeps signals from pid 1 and gVisor does not, so a root inside that sent one to the reaper would end
 * its own sandbox. The refusals join a filter that is loaded anyway, since each load takes gVisor
 * milliseconds. */
static void shield_reaper(struct arena *arena, struct process_spec *spec)
{
    static const int calls[] = {SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo};
    struct filter last = filter_of(spec->own_filters[OWN_FILTERS - 1]);

    FOR_EACH_IN_ARRAY (call, calls)
        filter_add_refusal(arena, &last, *call, 1);
    spec->own_filters[OWN_FILTERS - 1] = last.program;
}

/* A program reopens its output as /dev/stdout, and gVisor's pipes can change their owner but not their mode.
 */
static void take_output(const struct setup *setup)
{
    struct stat status;

    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        if (fstat(stream, &status) == 0 && S_ISFIFO(status.st_mode) && status.st_uid == AGENT_ID)
            (void)!fchown(stream, setup->process->user.uid, (gid_t)-1);
}

static bool take_streams(const struct setup *setup, const struct child_fds *fds, struct error *err)
{
    const uint32_t owner = setup->process->user.uid;

    if (fds->terminal < 0) {
        take_output(setup);
        return true;
    }
    return (fchown(fds->terminal, owner, (gid_t)-1) == 0 ||
            fail_errno(err, "hand the terminal to user %u", owner)) &&
           keys_start_signaller(fds->terminal, fds->signaller, err);
}

static _Noreturn void become_workload(const struct gvisor *gvisor, struct process *process,
                                      const struct child_fds *fds)
{
    struct process_spec *spec = &process->spec;
    struct child child;
    struct setup *setup = &child.setup;
    struct error err;

    if (gvisor->reaper > 0)
        shield_reaper(&process->arena, spec);
    child_begin(&child, &process->arena, spec, fds->channel, -1, open_script);
    spare_absent_capabilities(setup->arena, &setup->process->capabilities);
    if (!child_take_stdio(process->stdio, fds->terminal, &err) ||
        !child_lead_group(!spec->has_reaper || fds->terminal >= 0, &err) ||
        (spec->first &&
         (!populate_kernel_files(&spec->config, fds->terminal, &err) || !populate_share(setup, &err))) ||
        !take_streams(setup, fds, &err) || !workload_confine(setup, &err) ||
        !share_set_affinity(setup, &err) || !workload_run_start_hooks(setup, &err))
        message_fail(setup->channel, &err);
    workload_become(setup);
}

static _Noreturn void become_requested(const struct agent *agent, struct process *process,
                                       const struct child_fds *fds)
{
    struct child child;
    struct error err;

    child_begin(&child, &process->arena, &agent->template, fds->channel, -1, open_script);
    if (!child_take_stdio(process->stdio, fds->terminal, &err) ||
        !child_lead_group(fds->terminal >= 0, &err) || !child_take_request(&child, &process->request, &err) ||
        !take_streams(&child.setup, fds, &err))
        message_fail(fds->channel, &err);
    child_run_request(&child);
}

/* The workload can name the reaper, so it keeps no capability and none of the agent's links. `kept` may be
 * -1.
 */
static bool give_up_all_but(int kept, struct error *err)
{
    return ((setuid(AGENT_ID) == 0 && prctl(PR_SET_NAME, "runcage-reaper", 0, 0, 0) == 0 &&
             close(STDIN_FILENO) == 0) ||
            fail_errno(err, "become the reaper")) &&
           credentials_drop_capabilities(err) && fd_close_from(STDERR_FILENO + 1, kept, err);
}

/* The reaper is pid 1 of the workload's namespace, where the command is not to be that. It only collects
 * orphans. */
static _Noreturn void reap_orphans(void)
{
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    for (;;) {
        (void)sigwaitinfo(&children, NULL);
        while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
            continue;
    }
}

/* A lasting sandbox's first process makes the mounts and then is the reaper itself, since the workload could
 * kill any other process. */
static _Noreturn void become_lasting_init(struct process *process, int channel)
{
    struct child child;
    struct message message;
    struct error err;

    child_begin(&child, &process->arena, &process->spec, channel, -1, open_script);
    if (!populate_kernel_files(&process->spec.config, -1, &err) || !populate_share(&child.setup, &err) ||
        !give_up_all_but(channel, &err) || !message_say(channel, MESSAGE_CONFINED, &err) ||
        !message_await(channel, MESSAGE_START, &message, &err))
        message_fail(channel, &err);
    close(channel);
    reap_orphans();
}

/* gVisor counts a root workload's processes together with all that the agent's user has forked. So the reaper
 * is forked as another user, or it would take one of the workload's pids. */
static pid_t fork_reaper(struct gvisor *gvisor)
{
    gvisor->reaper = setresuid(AGENT_ID + 1, AGENT_ID, AGENT_ID) < 0 ? -1 : fork();
    return gvisor->reaper == 0 || setuid(AGENT_ID) == 0 ? gvisor->reaper : -1;
}

/* Every child from now on is born in the new pid namespace, from which the agent cannot be named.
 * `until_confined` gets a pipe that ends once the reaper has given up its privilege. */
static bool begin_sandbox(struct agent *agent, const struct process_spec *spec, int *until_confined,
                          struct error *err)
{
    struct gvisor *gvisor = agent->state;
    int ends[2];

    FOR_EACH (limit, spec->config.process->rlimits)
        if (limit->resource == RLIMIT_NPROC)
            pids_watch(agent, (int64_t)limit->hard);
    if (unshare(CLONE_NEWPID) < 0)
        return fail_errno(err, "create a pid namespace inside gVisor");
    if (!spec->has_reaper || spec->lasting)
        return true;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "pipe");
    *until_confined = ends[0];

    const pid_t reaper = fork_reaper(gvisor);
    if (reaper == 0 && !give_up_all_but(-1, err))
        _exit(1);
    if (reaper == 0)
        reap_orphans();
    fd_close(&ends[1]);
    return reaper > 0 || fail_errno(err, "start the reaper inside gVisor");
}

static bool make_terminal(struct process *process, struct console_size size, struct child_fds *fds,
                          struct error *err)
{
    struct terminal *terminal = &process->terminal;
    unsigned number = 0;
    int ends[2];

    terminal_attach(terminal, open("/dev/pts/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC));
    if (terminal->master >= 0 && ioctl(terminal->master, TIOCSPTLCK, &(int){0}) == 0 &&
        ioctl(terminal->master, TIOCGPTN, &number) == 0)
        fds->terminal =
            open(arena_format(&process->arena, "/dev/pts/%u", number), O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (fds->terminal < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "create a terminal inside gVisor");
    terminal_resize(terminal, (uint16_t)size.height, (uint16_t)size.width);
    fds->signaller = ends[0];
    terminal->signaller = ends[1];
    (void)fcntl(terminal->signaller, F_SETFL, O_NONBLOCK);
    return true;
}

/* Two streams that share a pipe on the host share one here too, which keeps their order. */
static bool make_conduits(struct agent *agent, struct process *process, struct error *err)
{
    int *stdio = process->stdio;

    if (process->has_terminal || process->spec.lasting || process->request.is_operation)
        return true;
    if (!conduits_add(&agent->arena, &agent->conduits, process, &stdio[STDOUT_FILENO], err))
        return false;
    if (!process->spec.one_output)
        return conduits_add(&agent->arena, &agent->conduits, process, &stdio[STDERR_FILENO], err);
    return dup3(stdio[STDOUT_FILENO], stdio[STDERR_FILENO], O_CLOEXEC) >= 0 ||
           fail_errno(err, "join stderr to stdout");
}

bool gvisor_spawn(struct agent *agent, struct process *process, struct error *err)
{
    struct gvisor *gvisor = agent->state;
    const struct process_spec *spec = &process->spec;
    CLEANUP(child_fds_close) struct child_fds fds = {-1, -1, -1};
    OWNED_FD until_confined = -1;

    if ((spec->first && !begin_sandbox(agent, spec, &until_confined, err)) ||
        (process->has_terminal && !make_terminal(process, spec->config.process->console_size, &fds, err)) ||
        !make_conduits(agent, process, err) ||
        !unix_pair(SOCK_SEQPACKET, &process->channel, &fds.channel, err))
        return false;

    const pid_t pid = spec->lasting ? fork_reaper(gvisor) : fork();
    if (pid == 0 && spec->lasting)
        become_lasting_init(process, fds.channel);
    if (pid == 0)
        become_workload(gvisor, process, &fds);
    if (pid < 0)
        return fail_errno(err, "fork inside gVisor");
    process->pid = pid;
    if (spec->has_reaper && !spec->lasting) {
        /* The workload has not started, so it cannot prolong this wait. */
        (void)!read(until_confined, &(char){0}, 1);
        gvisor->leftovers.output = fd_take(&process->stdio[STDOUT_FILENO]);
        gvisor->leftovers.errors = fd_take(&process->stdio[STDERR_FILENO]);
    }
    return true;
}

/* The agent needs none of the calls that the filters refuse once the first process has made the mounts. */
bool gvisor_adopt_template(struct agent *agent, struct bytes packed, struct error *err)
{
    const struct gvisor *gvisor = agent->state;
    struct child child;

    (void)packed;
    if (gvisor->reaper <= 0)
        return fail(err, "the sandbox has no reaper");
    shield_reaper(&agent->arena, &agent->template);
    child_begin(&child, &agent->arena, &agent->template, -1, -1, open_script);
    return share_set_affinity(&child.setup, err) && template_apply_shared(&agent->template, err);
}

bool gvisor_run(struct agent *agent, struct process *process, struct error *err)
{
    const struct console_size size = {.height = process->request.rows, .width = process->request.columns};
    CLEANUP(child_fds_close) struct child_fds fds = {-1, -1, -1};

    if (!pids_admit(agent)) {
        *err = NO_PIDS_ERROR;
        return false;
    }
    if ((process->has_terminal && !make_terminal(process, size, &fds, err)) ||
        !make_conduits(agent, process, err) ||
        !unix_pair(SOCK_SEQPACKET, &process->channel, &fds.channel, err))
        return false;

    const pid_t pid = fork();
    if (pid == 0)
        become_requested(agent, process, &fds);
    if (pid < 0)
        return fail_errno(err, "fork inside gVisor");
    process->pid = pid;
    return true;
}
