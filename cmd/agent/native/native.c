#include "cmd/agent/native/native.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/unix_message.h"
#include "cmd/agent/child.h"
#include "cmd/agent/spawner.h"
#include "libcontainer-c/backend/backend.h"
#include "libcontainer-c/backend/native/native.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/protocol/messages.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { DELIVERY_CHECK_MS = 10 };

static bool build_sandbox(struct agent *agent, const struct process_spec *spec, struct error *err)
{
    struct native *native = agent->state;

    if (!spec->sandbox)
        return fail(err, "the first process came without a sandbox");
    native->plan = plan_from_config(&spec->sandbox->config).sandbox;
    native->plan.out_of_memory = spec->sandbox->kills_one_process ? OOM_ENDS_PROCESS : OOM_ENDS_SANDBOX;
    native->plan.has_reaper = spec->has_reaper;
    native->plan.lasting = spec->lasting;
    return container_prepare(agent, spec->sandbox->networked, err);
}

/* backend_spawn waits only for the entry process, which the workload cannot see. */
static bool spawn(struct agent *agent, struct process *process, struct error *err)
{
    struct native *native = agent->state;
    const struct process_spec *spec = &process->spec;
    const bool first = process == agent->first;
    struct backend_child child = NO_CHILD;

    if (first && !build_sandbox(agent, spec, err))
        return false;

    struct plan plan = {native->plan, {.config = *spec->config.process}};
    plan.sandbox.config.hooks = spec->config.hooks;
    plan.sandbox.config.domainname = spec->config.domainname;
    plan.sandbox.has_reaper = spec->has_reaper;
    plan.sandbox.lasting = spec->lasting;

    /* The CPUs that it names are the host's, and not a guest's. */
    plan.process.config.exec_cpu_affinity = (struct cpu_affinity){0};

    const struct filter own_filters[OWN_FILTERS] = {filter_of(spec->own_filters[0]),
                                                    filter_of(spec->own_filters[1])};
    const struct filter bundle_filter = filter_of(spec->bundle_filter);
    struct launch launch = {
        .exec_target = first ? NULL : &native->init,
        .plan = &plan,
        .handles = first ? &native->handles : NULL,
        .cgroup = &native->cgroup,
        .state = spec->state,
        .own_filters = own_filters,
        .bundle_filter = &bundle_filter,
        .stdio = {process->stdio[0], process->stdio[1], process->stdio[2]},
    };
    launch.state.rootfs = "/";

    const bool spawned = backend_spawn(&launch, &child, err) && backend_begin_mounts(&child, err);
    process->pid = child.pid;
    process->channel = child.channel;
    if (first)
        native->init = (struct exec_target){.init = fd_take(&child.pidfd), .pid = child.pid};
    fd_close(&child.pidfd);
    return spawned;
}

/* The agent stays out of the sandbox's namespaces, so a child enters them and forks the spawner. The spawner
 * closes the channel once it is in place. */
static _Noreturn void enter_for_spawner(struct setup *setup, int socket)
{
    struct error err;

    signals_reset();
    if (!entry_prepare(setup, &err) || !exec_enter_beside(setup, &err))
        message_fail(setup->channel, &err);

    const pid_t spawner = fork_sibling(setup->cgroup_fds.birthplace);
    if (spawner > 0)
        _exit(0);
    if (spawner < 0 ? fail_errno(&err, "start the spawner")
                    : spawner_take_place(setup, &err) &&
                          child_take_stdio((const int[]){socket, socket, socket}, -1, &err) &&
                          fd_close_from(STDERR_FILENO + 1, -1, &err))
        spawner_main();
    message_fail(setup->channel, &err);
}

static bool adopt_template(struct agent *agent, struct bytes packed, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct native *native = agent->state;
    const struct plan plan = {native->plan, {.config.rlimits = agent->template.config.process->rlimits}};
    const struct launch launch = {.exec_target = &native->init, .plan = &plan, .cgroup = &native->cgroup};
    struct setup setup = setup_for(&arena, &launch);
    struct message message;
    OWNED_FD channel = -1;
    OWNED_FD agents_end = -1;
    OWNED_FD spawners_end = -1;

    if (!agent->first || agent->first->pid <= 0)
        return fail(err, "the sandbox is not running");
    if (!unix_pair(SOCK_SEQPACKET, &agents_end, &spawners_end, err) ||
        !unix_pair(SOCK_SEQPACKET, &channel, &setup.channel, err))
        return false;

    const pid_t entry = fork();
    if (entry == 0)
        enter_for_spawner(&setup, spawners_end);
    fd_close(&setup.channel);
    if (entry < 0 ? !fail_errno(err, "fork") : !message_receive(channel, &message, NULL, err))
        return false;
    agent->spawner = fd_take(&agents_end);
    return spawner_send_template(agent->spawner, packed, err);
}

static bool run(struct agent *agent, struct process *process, struct error *err)
{
    process->kills_before = cgroup_read_oom_kills(&((struct native *)agent->state)->cgroup);
    process->channel = spawner_ask(agent->spawner, err);
    return process->channel >= 0;
}

/* The host has promised the new limit already, so the sandbox does not go on without it. */
static void change_limit(struct agent *agent, enum frame_kind kind, int64_t limit)
{
    struct native *native = agent->state;
    struct resources *resources = &native->plan.config.resources;
    struct error err;

    *(kind == FRAME_LIMIT_PIDS ? &resources->pids : &resources->memory.limit) = SOME(limit);
    if (!container_limit(native, &err))
        process_signal_group(agent->first, SIGKILL);
}

/* A signal for a group is only ever sent to a reaper, which passes it on. */
static void obey(struct agent *agent, struct process *process, enum frame_kind kind, int64_t number)
{
    const struct native *native = agent->state;
    struct error gone;

    if ((kind == FRAME_SIGNAL || kind == FRAME_SIGNAL_GROUP) && process->phase < PROCESS_DEAD)
        kill(process->pid, (int)number);
    else if (kind == FRAME_SIGNAL_ALL)
        (void)!cgroup_signal(&native->cgroup, (int)number, &gone);
    else if (kind == FRAME_LIMIT_PIDS || kind == FRAME_LIMIT_MEMORY)
        change_limit(agent, kind, number);
}

/* What a microVM's sockets have yet to send would be lost with the machine. */
static bool lingers(struct agent *agent)
{
    return agent->first->spec.sandbox->networked &&
           network_is_delivering(&((struct native *)agent->state)->delivery);
}

/* From the sandbox's own /proc, so that the pids are those that the workload knows. */
static void list(const struct agent *agent, int out)
{
    OWNED_ARENA arena = {0};
    OWNED_FD proc = open(arena_format(&arena, "/proc/%d/root/proc", agent->first->pid), O_PATH | O_CLOEXEC);

    process_table_write(proc, UINT32_MAX, out);
}

void native_set_up(struct agent *agent)
{
    static const struct kernel kernel = {
        .spawn = spawn,
        .adopt_template = adopt_template,
        .run = run,
        .obey = obey,
        .check_caps = container_check_caps,
        .lingers = lingers,
        .linger_interval_ms = DELIVERY_CHECK_MS,
        .list = list,
        .tear_down = container_tear_down,
    };

    agent->kernel = &kernel;
    agent->state = arena_alloc(&agent->arena, 1, sizeof(struct native));
}
