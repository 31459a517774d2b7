/* From a process spec to a confined child, by the routines that the native back end uses. */
#include "cmd/agent/gvisor/gvisor.h"

#include "base/fd.h"
#include "base/unix_message.h"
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
    fail(err, "not a regular file");
    return -1;
}

static bool take_stdio(const int stdio[FLOWS], int terminal, struct error *err)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(terminal >= 0 ? terminal : stdio[fd], fd) < 0)
            return fail_errno(err, "set up descriptor %d", fd);
    return true;
}

/* The leader of a session cannot call setpgid, as some programs do when they start. */
static bool lead_group(const struct process_spec *spec, int terminal, struct error *err)
{
    return (!spec->has_reaper || terminal >= 0 ? setsid() : setpgid(0, 0)) >= 0 ||
           fail_errno(err, "start a process group");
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
static void shield_reaper(struct setup *setup)
{
    static const int calls[] = {SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo};

    FOR_EACH_IN_ARRAY (call, calls)
        filter_add_refusal(setup->arena, &setup->own_filters[OWN_FILTERS - 1], *call, 1);
}

/* The environment is complete as it comes, and there is no keyring to leave. */
static _Noreturn void become_workload(const struct gvisor *gvisor, struct process *process,
                                      const struct child_fds *fds)
{
    const struct process_spec *spec = &process->spec;
    const struct plan plan = plan_from_config(&spec->config);
    struct setup setup = {
        .arena = &process->arena,
        .launch = &(struct launch){.plan = &plan, .request.no_new_keyring = true},
        .plan = &plan.sandbox,
        .config = &plan.sandbox.config,
        .process = spec->config.process,
        .channel = fds->channel,
        .own_filters = {process->own_filters[0], process->own_filters[1]},
        .bundle_filter = process->bundle_filter,
        .root = -1,
        .state = spec->state,
        .terminal = -1,
        .share = spec->share,
        .open_script = open_script,
        .has_default_actions = true,
    };
    struct error err;

    if (gvisor->reaper > 0)
        shield_reaper(&setup);
    spare_absent_capabilities(setup.arena, &setup.process->capabilities);
    if (!take_stdio(process->stdio, fds->terminal, &err) || !lead_group(spec, fds->terminal, &err) ||
        (spec->first &&
         (!populate_kernel_files(&spec->config, fds->terminal, &err) || !populate_share(&setup, &err))) ||
        (fds->terminal >= 0 && !keys_start_signaller(fds->terminal, fds->signaller, &err)) ||
        !workload_confine(&setup, &err) || !share_set_affinity(&setup, &err) ||
        !workload_run_start_hooks(&setup, &err))
        message_fail(setup.channel, &err);
    workload_become(&setup);
}

/* Pid 1 of the workload's namespace, where the command is not to be that. It only collects orphans. The
 * workload can name it, so it keeps no capability and none of the agent's links. */
static _Noreturn void become_reaper(void)
{
    struct error err;
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    if (setuid(AGENT_ID) < 0 || !credentials_drop_capabilities(&err) ||
        prctl(PR_SET_NAME, "runcage-reaper", 0, 0, 0) < 0 || close(STDIN_FILENO) < 0 ||
        !fd_close_from(STDERR_FILENO + 1, -1, &err))
        _exit(1);
    for (;;) {
        (void)sigwaitinfo(&children, NULL);
        while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
            continue;
    }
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
    if (!spec->has_reaper)
        return true;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "pipe");
    *until_confined = ends[0];

    /* gVisor counts a root workload's processes together with all that the agent's user has forked. So the
     * reaper is forked as another user, or it would take one of the workload's pids. */
    gvisor->reaper = setresuid(AGENT_ID + 1, AGENT_ID, AGENT_ID) < 0 ? -1 : fork();
    if (gvisor->reaper == 0)
        become_reaper();
    fd_close(&ends[1]);
    return (gvisor->reaper > 0 && setuid(AGENT_ID) == 0) || fail_errno(err, "start the reaper inside gVisor");
}

static bool make_terminal(struct process *process, struct child_fds *fds, struct error *err)
{
    const struct process_config *config = process->spec.config.process;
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
    terminal_resize(terminal, (uint16_t)config->console_size.height, (uint16_t)config->console_size.width);
    fds->signaller = ends[0];
    terminal->signaller = ends[1];
    (void)fcntl(terminal->signaller, F_SETFL, O_NONBLOCK);
    return fchown(fds->terminal, config->user.uid, (gid_t)-1) == 0 ||
           fail_errno(err, "hand the terminal to user %u", config->user.uid);
}

bool gvisor_spawn(struct agent *agent, struct process *process, struct error *err)
{
    struct gvisor *gvisor = agent->state;
    const struct process_spec *spec = &process->spec;
    CLEANUP(child_fds_close) struct child_fds fds = {-1, -1, -1};
    OWNED_FD until_confined = -1;

    if ((spec->first && !begin_sandbox(agent, spec, &until_confined, err)) ||
        (spec->config.process->terminal && !make_terminal(process, &fds, err)) ||
        !unix_pair(SOCK_SEQPACKET, &process->channel, &fds.channel, err))
        return false;

    const pid_t pid = fork();
    if (pid == 0)
        become_workload(gvisor, process, &fds);
    if (pid < 0)
        return fail_errno(err, "fork inside gVisor");
    process->pid = pid;
    if (spec->has_reaper) {
        /* The workload has not started, so it cannot prolong this wait. */
        (void)!read(until_confined, &(char){0}, 1);
        gvisor->leftovers.output = fd_take(&process->stdio[STDOUT_FILENO]);
        gvisor->leftovers.errors = fd_take(&process->stdio[STDERR_FILENO]);
    }
    return true;
}
