#include "libcontainer-c/backend/agent_link.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"
#include "base/unix_message.h"
#include "libcontainer-c/backend/proxy/proxy.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/protocol/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_OOM_SCORE = 1000, DYING_MS = 1000 };

/* Where the kernel kills one process for lack of memory, a command must be a likelier victim than the reaper
 * and the spawner, however small it is. On gVisor the agent chooses the victim. */
static bool choose_oom_score(struct arena *arena, const struct sandbox_plan *plan, struct maybe *score,
                             struct error *err)
{
    struct bytes text;

    if (plan->out_of_memory != OOM_ENDS_PROCESS || plan->backend == BACKEND_GVISOR) {
        *score = (struct maybe){0};
        return true;
    }
    if (!score->set && !file_read(arena, AT_FDCWD, "/proc/self/oom_score_adj", 64, &text, err))
        return false;
    if (!score->set && !number_parse_i64(strsep(&text.data, "\n"), &score->value))
        return fail(err, "/proc/self/oom_score_adj holds no number");
    *score = SOME(MIN(MAX(score->value, 0) + OOM_EXEC_BIAS, MAX_OOM_SCORE));
    return true;
}

/* The three variables that describe root are left to each command's user, unless the operator has set them.
 */
static bool pack_template(struct arena *arena, const struct launch *launch, struct bytes *packed,
                          struct error *err)
{
    static const char *const users_own[] = {"HOME", "USER", "LOGNAME"};
    struct setup setup = setup_for(arena, launch);
    struct plan plan = *launch->plan;

    FOR_EACH_IN_ARRAY (name, users_own)
        plan.process.config.env = environment_without(arena, plan.process.config.env, *name);

    struct process_config process = command_of_plan(arena, &plan, launch->execution);
    process.args = (string_list){0};
    if (!entry_prepare_filters(&setup, err) ||
        !choose_oom_score(arena, &plan.sandbox, &process.oom_score_adj, err))
        return false;
    *packed = process_spec_pack(
        arena, &(struct process_spec){
                   .config.process = &process,
                   .share = setup.share,
                   .own_filters = {setup.own_filters[0].program, setup.own_filters[1].program},
                   .bundle_filter = setup.bundle_filter.program,
               });
    return true;
}

static bool start_on_host(const struct launch *launch, const struct backend_child *init, int link, pid_t *pid,
                          struct error *err)
{
    struct launch joining = *launch;

    joining.exec_target = &(const struct exec_target){init->pidfd, init->pid, init->sockets};
    *pid = host_agent_start(&joining, link, launch->plan->sandbox.lasting ? init->exit_report : -1, err);
    return *pid > 0;
}

static bool reach_through_proxy(const struct backend_child *init, int link, struct error *err)
{
    OWNED_FD control = pidfd_copy_descriptor(init->pidfd, PROXY_CONTROL_FD);

    return (control >= 0 && frame_pass(control, (struct frame_header){.kind = FRAME_CONNECT}, link)) ||
           fail_errno(err, "reach the sandbox's agent");
}

bool agent_connect(const struct launch *launch, const struct backend_child *init, struct agent_link *agent,
                   struct error *err)
{
    OWNED_ARENA arena = {0};
    const bool is_native = plan_runs_on(&launch->plan->sandbox) == BACKEND_NATIVE;
    struct bytes template;
    OWNED_FD ours = -1;
    OWNED_FD agents = -1;

    *agent = NO_AGENT_LINK;
    if (!pack_template(&arena, launch, &template, err) || !unix_pair(SOCK_STREAM, &ours, &agents, err))
        return false;

    const bool reached = is_native ? start_on_host(launch, init, agents, &agent->pid, err)
                                   : reach_through_proxy(init, agents, err);
    if (!reached && (launch->plan->sandbox.lasting || !pidfd_await(init->pidfd, clock_now_ms() + DYING_MS)))
        return false;
    agent->link = link_open(fd_take(&ours), false);
    link_send_pieces(&agent->link, 0, template);
    link_send(&agent->link, FRAME_TEMPLATE, 0, NULL, 0);
    return true;
}

void agent_run(struct agent_link *agent, uint32_t id, const struct run_request *request, int stdio[3])
{
    OWNED_ARENA arena = {0};

    link_send_pieces(&agent->link, id, run_request_pack(&arena, request));
    for (uint8_t stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        /* A program reopens its pipes as /dev/stdout, as whichever user it is. They have no other name. */
        (void)fchmod(stdio[stream], 0666);
        link_queue_descriptor(&agent->link, (struct frame_header){FRAME_STDIO, stream, 0, id},
                              fd_take(&stdio[stream]));
    }
    link_send(&agent->link, FRAME_RUN, id, NULL, 0);
}

/* The agent gets time to reap its children, since the sandbox's init cannot finish dying before that. */
void agent_disconnect(struct agent_link *agent)
{
    OWNED_FD pidfd = agent->pid > 0 ? pidfd_for(agent->pid) : -1;

    link_close(&agent->link);
    if (agent->pid > 0) {
        if (pidfd < 0 || !pidfd_await(pidfd, clock_now_ms() + DYING_MS))
            kill(agent->pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(agent->pid, NULL, 0));
    }
    *agent = NO_AGENT_LINK;
}
