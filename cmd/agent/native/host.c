/* The agent on the host's own kernel, beside a sandbox that the warden has built. It only runs commands and
 * operations. backend/native/host_agent.c has started it, and its spawner. */
#include "cmd/agent/agent.h"

#include "base/fd.h"
#include "cmd/agent/spawner.h"
#include "libcontainer-c/backend/native/native.h"
#include "libcontainer-c/linux/credentials.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool adopt_template(struct agent *agent, struct bytes packed, struct error *err)
{
    return spawner_send_template(agent->spawner, packed, err);
}

static bool run(struct agent *agent, struct process *process, struct error *err)
{
    process->channel = spawner_ask(agent->spawner, err);
    return process->channel >= 0;
}

/* The warden watches the caps itself. */
static void check_caps(struct agent *agent)
{
    (void)agent;
}

/* The sandbox's init cannot finish dying until the agent's children are reaped. The spawner exits when its
 * socket closes, and so does a child that still waits for its request. */
static void tear_down(struct agent *agent)
{
    fd_close(&agent->spawner);
    FOR_EACH (process, agent->processes) {
        process_signal_group(*process, SIGKILL);
        fd_close(&(*process)->channel);
    }
    while (waitpid(-1, NULL, 0) > 0)
        continue;
}

/* All that the agent needs is to signal the processes of every user in the sandbox. */
bool host_set_up(struct agent *agent, struct error *err)
{
    static const struct kernel kernel = {
        .adopt_template = adopt_template,
        .run = run,
        .check_caps = check_caps,
        .tear_down = tear_down,
    };
    const struct process_config own = {
        .capabilities = {.effective = CAPABILITY(CAP_KILL), .permitted = CAPABILITY(CAP_KILL)},
        .no_new_privileges = true,
    };

    agent->kernel = &kernel;
    agent->spawner = AGENT_SPAWNER_FD;
    fd_limit_raise();
    return (prctl(PR_SET_NAME, AGENT_PROGRAM, 0, 0, 0) == 0 || fail_errno(err, "name the agent")) &&
           credentials_assume(&own, err);
}
