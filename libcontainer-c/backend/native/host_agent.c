/* Starts the agent of a sandbox on the host's own kernel, and its spawner.
 *
 * Both are in the sandbox's user, mount and network namespaces, and in the parent of its pid namespace, where
 * the workload cannot name them. The agent stays out of the sandbox's cgroup, so that it always answers. The
 * spawner is in it, and forks every command: the sandbox's root has no right to start a process in that
 * cgroup from outside, and to move one in takes the kernel milliseconds.
 *
 * Both execute the agent's program, which leaves nothing of the warden's memory in them. */
#include "libcontainer-c/backend/native/native.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/unix_message.h"
#include "libcontainer-c/isolation/share.h"
#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/own_binary.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/linux/program.h"
#include "libcontainer-c/linux/scheduling.h"
#include "libcontainer-c/protocol/frames.h"
#include "libcontainer-c/protocol/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* What is opened while the host's paths are still within reach. */
struct host_files {
    int binary, null;
};

static bool open_host_files(struct host_files *files, struct error *err)
{
    files->null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (files->null < 0)
        return fail_errno(err, "open /dev/null");
    files->binary = own_helper_open_protected(AGENT_PROGRAM, err);
    return files->binary >= 0;
}

/* Returns only on failure. The channel closes when the program has started. */
static bool execute_agent(struct setup *setup, const struct host_files *files, const char *role, int input,
                          int spawner, struct error *err)
{
    enum { BINARY = AGENT_SPAWNER_FD + 1, CHANNEL };
    const int fds[] = {
        [STDIN_FILENO] = input,       [STDOUT_FILENO] = files->null, [STDERR_FILENO] = files->null,
        [AGENT_SPAWNER_FD] = spawner, [BINARY] = files->binary,      [CHANNEL] = setup->channel,
    };

    if (!program_place_descriptors(fds, COUNT_OF(fds), err))
        return false;
    setup->channel = CHANNEL;
    if (!fd_limit_restore(err))
        return false;
    if (fcntl(BINARY, F_SETFD, FD_CLOEXEC) == 0 && fcntl(CHANNEL, F_SETFD, FD_CLOEXEC) == 0)
        fexecve(BINARY, (char *const *)(const char *const[]){AGENT_PROGRAM, role, NULL},
                (char *const[]){NULL});
    return fail_errno(err, "execute " AGENT_PROGRAM);
}

/* All commands share the one Landlock domain, as the processes of one command do, so they can trace each
 * other and see each other's descriptors in /proc. */
bool spawner_take_place(struct setup *setup, struct error *err)
{
    return exec_enter_cgroup(setup, err) && namespace_join(setup->pid_namespace, NS_PID, err) &&
           credentials_become_other(0, err) && scheduling_apply(setup->config, setup->process, err) &&
           host_sockets_block(setup, err) && keyring_leave_session(err);
}

/* Every command inherits the filter that shows it the sandbox's share, and the reaper answers for them all.
 */
static bool show_share(const struct setup *setup, int reaper, struct error *err)
{
    OWNED_FD listener = -1;

    return reaper < 0 || (share_intercept_calls(setup->share, &listener, err) &&
                          (listener < 0 ||
                           message_send(reaper, &(struct message){.kind = MESSAGE_LISTENER}, listener, err)));
}

/* The session of its own keeps the caller's terminal from the commands. */
static bool join_sandbox(struct setup *setup, struct host_files *files, struct error *err)
{
    signals_reset();
    return (setsid() >= 0 || fail_errno(err, "setsid")) && open_host_files(files, err) &&
           entry_prepare(setup, err) && exec_enter_beside(setup, err);
}

/* The parent-death signal must follow the change of user, which clears it. If the warden has died before, the
 * agent finds its link closed. */
static bool become_agent(struct setup *setup, int link, int reaper, struct error *err)
{
    struct host_files files = {-1, -1};
    int agents_end = -1;
    int spawners_end = -1;

    if (!join_sandbox(setup, &files, err) || !unix_pair(SOCK_SEQPACKET, &agents_end, &spawners_end, err))
        return false;

    const pid_t spawner = fork_child(setup->cgroup_fds.birthplace);
    if (spawner < 0)
        return fail_errno(err, "start a process in the sandbox's cgroup");
    if (spawner == 0)
        return spawner_take_place(setup, err) && show_share(setup, reaper, err) &&
               execute_agent(setup, &files, "spawner", spawners_end, -1, err);
    return credentials_become_other(0, err) &&
           (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 ||
            fail_errno(err, "tie the agent to its warden")) &&
           execute_agent(setup, &files, "host", link, agents_end, err);
}

pid_t host_agent_start(const struct launch *launch, int link, int reaper, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct setup setup = setup_for(&arena, launch);
    struct message message;
    OWNED_FD channel = -1;

    if (!config_makes_namespace(setup.config, NS_USER) || !config_makes_namespace(setup.config, NS_PID))
        return fail_fd(err, "the agent needs a sandbox with user and pid namespaces of its own");
    if (!unix_pair(SOCK_SEQPACKET, &channel, &setup.channel, err))
        return -1;

    const pid_t agent = fork();
    if (agent == 0 && !become_agent(&setup, link, reaper, err))
        message_fail(setup.channel, err);
    fd_close(&setup.channel);
    if (agent < 0)
        return fail_fd_errno(err, "fork");
    if (message_receive(channel, &message, NULL, err))
        return agent;
    kill(agent, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(agent, NULL, 0));
    return fail_fd_within(err, "start the sandbox's agent");
}
