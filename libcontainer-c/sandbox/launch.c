/* From a plan to a created container. Each resource is written down before it is made. */
#include "libcontainer-c/sandbox/lifecycle.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "hooks/hooks.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/net_devices.h"
#include "libcontainer-c/linux/unix_socket.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Kubernetes shows what is in this file as the reason for a container's end. */
static int open_termination_log(const struct admission *admission)
{
    FOR_EACH (mount, admission->verdict.plan.sandbox.config.mounts) {
        const bool judged = mount->options.bind && mount->fact < admission->facts.sources.count;
        const struct host_object *source = judged ? &admission->facts.sources.items[mount->fact].self : NULL;

        if (source && source->type == S_IFREG && !mount_is_read_only(&mount->options) &&
            path_matches("**/kubelet/pods/*/containers/*/*", source->names.items[0]))
            return open(fd_link(admission->handles.sources.items[mount->fact]).path, O_RDWR | O_CLOEXEC);
    }
    return -1;
}

static bool write_down_intent(struct execution *execution, struct error *err)
{
    const struct admission *admission = &execution->admission;
    const struct config *config = &admission->verdict.plan.sandbox.config;
    struct container *container = &execution->container;
    struct record *record = &container->record;
    const int network = admission->handles.namespaces[NS_NETWORK];
    struct stat status;

    record->version = STORE_VERSION;
    record->bundle = admission->bundle;
    record->created = arena_strdup(container->arena, clock_timestamp().text);
    record->annotations = config->annotations;
    record->hooks.at[HOOK_POSTSTART] = config->hooks.at[HOOK_POSTSTART];
    record->hooks.at[HOOK_POSTSTOP] = config->hooks.at[HOOK_POSTSTOP];
    record->network_policy = profile_network_policy(container->arena, admission->profile);
    record->runs_on = plan_runs_on(&admission->verdict.plan.sandbox);
    record->shares_pids = !config_makes_namespace(config, NS_PID);
    if (!config_namespace(config, NS_MOUNT))
        record->allocation.covered_mount = mount_id_of(admission->handles.rootfs, NULL);
    if (network >= 0 && admission->verdict.plan.sandbox.sealed) {
        if (fstat(network, &status) < 0)
            return fail_errno(err, "stat the network namespace");
        record->allocation.sealed =
            (struct sealed_namespace){config_namespace(config, NS_NETWORK)->path, status.st_ino};
    }
    execution->warden.termination_log = open_termination_log(admission);
    return process_identify(getpid(), &record->warden, err) && cgroup_plan(execution, err) &&
           store_save(container, err);
}

/* A joined user namespace has the mappings that it has, whatever the config says. */
static bool settle_mappings(struct execution *execution, struct error *err)
{
    const struct sandbox_plan *plan = &execution->admission.verdict.plan.sandbox;
    const int joined = execution->admission.handles.namespaces[NS_USER];
    struct id_maps *ids = &execution->container.record.allocation.ids;
    struct id_mapping range;

    *ids = (struct id_maps){plan->config.uid_mappings, plan->config.gid_mappings};
    if (joined >= 0)
        return user_namespace_read_maps(execution->container.arena, joined, &ids->uids, &ids->gids, err);
    if (!plan->unique_ids)
        return true;
    execution->ids_claim = id_range_claim(&range, err);
    if (execution->ids_claim < 0)
        return false;
    LIST_PUSH(execution->container.arena, ids->uids, range);
    ids->gids = ids->uids;
    return true;
}

/* The sockets are the container's first process's, which is what LISTEN_PID tells it. */
static void pass_on_listen_fds(struct execution *execution)
{
    struct arena *arena = execution->container.arena;
    struct process_plan *process = &execution->admission.verdict.plan.process;
    const struct create_options *options = execution->options;

    if (options->request.listen_fds == 0)
        return;
    LIST_PUSH(arena, process->granted_env, arena_format(arena, "LISTEN_FDS=%u", options->request.listen_fds));
    LIST_PUSH(arena, process->granted_env, "LISTEN_PID=1");
    if (options->listen_fd_names)
        LIST_PUSH(arena, process->granted_env,
                  arena_format(arena, "LISTEN_FDNAMES=%s", options->listen_fd_names));
}

static bool create_cgroup_and_save_plan(void *context, struct error *err)
{
    struct execution *execution = context;

    if (!sandbox_create_cgroup(execution, err)) {
        execution->failure = "its limits could not be applied";
        return false;
    }
    return store_save_plan(&execution->container, &execution->admission.verdict.plan,
                           execution->admission.profile, err);
}

/* Not under systemd, where the warden has to be in the scope before it has a child, and not where the
 * container might have to do without a cgroup. */
static bool creates_cgroup_meanwhile(const struct execution *execution)
{
    return execution->admission.verdict.plan.sandbox.enforced &&
           !execution->container.record.allocation.scope.unit && geteuid() == 0;
}

/* The terms are saved first, because what a plain container gets after them is for init and not for an exec.
 */
static bool complete_plan(struct execution *execution, struct error *err)
{
    if (!settle_mappings(execution, err) || !secrets_hold(execution, err) ||
        (!creates_cgroup_meanwhile(execution) && !create_cgroup_and_save_plan(execution, err)))
        return false;
    pass_on_listen_fds(execution);
    return notify_add_to_plan(execution, err);
}

static bool spawn(struct execution *execution, struct error *err)
{
    struct admission *admission = &execution->admission;
    struct container *container = &execution->container;
    struct launch *launch = &execution->launch;

    *launch = (struct launch){
        .plan = &admission->verdict.plan,
        .handles = &admission->handles,
        .cgroup = &container->record.allocation.cgroup,
        .ids = container->record.allocation.ids,
        .trust = launch->trust,
        .request = execution->options->request,
        .state = store_state(container, STATUS_CREATING),
        .execution = container->record.provenance.execution,
        .cache = runtime_cache(container->arena),
        .meanwhile = creates_cgroup_meanwhile(execution) ? create_cgroup_and_save_plan : NULL,
        .context = execution,
    };
    return spawn_with_relay(launch, &execution->warden, &execution->options->io, err) &&
           process_identify(execution->sandbox.pid, &container->record.init, err) &&
           store_save(container, err);
}

/* Once there is a cgroup, and while the volumes' descriptors are still open. */
static bool watch_disk(struct execution *execution, struct error *err)
{
    struct warden *warden = &execution->warden;

    if (!warden->plan->scratch_on_disk)
        return true;
    warden->caps_watched |= 1U << LIMIT_SCRATCH | 1U << LIMIT_SCRATCH_FILES;
    return disk_watch_begin(&warden->disk, warden->plan, &execution->admission.facts.layer,
                            &execution->admission.handles, warden->cgroup, warden->state_directory, err);
}

static bool begin_mounts(struct execution *execution, struct error *err)
{
    const bool begun = backend_begin_mounts(&execution->sandbox, err);

    /* Only now is the entry process gone, which another `create` would take for a stranger. */
    admission_close(&execution->admission);
    return begun;
}

static bool make_network(struct execution *execution, struct error *err)
{
    return backend_send_network(&execution->sandbox, err);
}

/* Now, while init is busy, and not on the way to the start. A detached warden has time after `create`. */
static bool start_watchdog_early(struct execution *execution, struct error *err)
{
    return execution->options->io.detach || warden_start_watchdog(&execution->warden, err);
}

static bool finish_mounts(struct execution *execution, struct error *err)
{
    return backend_mount(execution->container.arena, &execution->sandbox, err) &&
           net_devices_move(&execution->warden.plan->config, execution->sandbox.pid, err);
}

/* By the specification, a container is "created" once its environment is, and the hooks come after that. */
static bool run_runtime_hooks(struct execution *execution, struct error *err)
{
    const struct hooks *hooks = &execution->warden.plan->config.hooks;
    const struct state state = store_state(&execution->container, STATUS_CREATED);

    return hooks_run(hooks, HOOK_PRESTART, &state, environ, err) &&
           hooks_run(hooks, HOOK_CREATE_RUNTIME, &state, environ, err);
}

static bool confine(struct execution *execution, struct error *err)
{
    return backend_confine(execution->container.arena, &execution->launch, &execution->sandbox, err);
}

static bool hand_over(struct execution *execution, struct error *err)
{
    struct container *container = &execution->container;

    if (execution->options->io.detach) {
        execution->start_socket = unix_listen(container->directory, START_SOCKET, SOCK_STREAM, err);
        if (execution->start_socket < 0)
            return false;
    }
    if (!text_is_empty(execution->sandbox.code.hex))
        container->record.provenance.code_sha256 = execution->sandbox.code.hex;
    container->record.sockets = execution->sandbox.sockets;
    container->record.phase = PHASE_CREATED;
    return store_save(container, err) &&
           hand_to_caller(&execution->warden, &execution->options->io, "standard", err);
}

/* The receipt gets these words and not the error's own, which may quote an argument or a hook's output. */
static const struct {
    bool (*take)(struct execution *execution, struct error *err);
    const char *failure;
} steps[] = {
    {write_down_intent, "its state could not be saved"},
    {network_seal_joined, "its network could not be sealed"},
    {gateway_prepare, "its gateway could not be prepared"},
    {complete_plan, "its identity or its terms could not be recorded"},
    {spawn, "its namespaces or its root could not be made"},
    {watch_disk, "its scratch was past its limit, or could not be watched"},
    {begin_mounts, "its mounts or devices could not be made"},
    {make_network, "its network namespace could not be made"},
    {network_seal_new, "its network could not be sealed"},
    {gateway_attach, "its gateway could not be attached"},
    {start_watchdog_early, "it could not be tied to its warden"},
    {finish_mounts, "its mounts or devices could not be made"},
    {run_runtime_hooks, "a prestart or createRuntime hook failed"},
    {confine, "its program was not found, or it could not be confined"},
    {cgroup_finish_limits, "its limits could not be applied"},
    {hand_over, "it could not be handed to the caller"},
};

bool execution_launch(struct execution *execution, struct error *err)
{
    if (!warden_open(&execution->warden, err) || !store_claim(&execution->container, err))
        return false;
    execution->warden.state_directory = execution->container.directory;
    FOR_EACH_IN_ARRAY (step, steps) {
        log_debug("container %s: set-up step %td of %zu", execution->container.id, step - steps + 1,
                  COUNT_OF(steps));
        if (step->take(execution, err))
            continue;
        fd_close(&execution->sandbox.network);
        if (!execution->failure)
            execution->failure = step->failure;
        return execution->refused ? false : fail_within(err, "unable to start container process");
    }
    store_unlock(execution->container.directory);
    return true;
}
