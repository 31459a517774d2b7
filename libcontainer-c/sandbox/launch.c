/* From a plan to a process that waits to start. Each resource is written down before it is made. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "hooks/hooks.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/net_devices.h"
#include "libcontainer-c/linux/unix_socket.h"
#include "libcontainer-c/linux/user_namespace.h"
#include "libcontainer-c/state/open_execs.h"
#include "libcontainer-c/storage/own_layer.h"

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

static bool write_first_record(struct process *init, struct error *err)
{
    struct sandbox *sandbox = init->sandbox;
    const struct admission *admission = &sandbox->admission;
    const struct config *config = &sandbox->plan->config;
    struct container *container = &sandbox->container;
    struct record *record = &container->record;
    const int network = admission->handles.namespaces[NS_NETWORK];
    struct stat status;

    record->version = STORE_VERSION;
    record->bundle = admission->bundle;
    record->created = arena_strdup(container->arena, clock_timestamp().text);
    record->annotations = config->annotations;
    record->hooks.at[HOOK_POSTSTART] = config->hooks.at[HOOK_POSTSTART];
    record->hooks.at[HOOK_POSTSTOP] = config->hooks.at[HOOK_POSTSTOP];
    record->network_policy = profile_network_policy(container->arena, sandbox->profile);
    record->runs_on = plan_runs_on(sandbox->plan);
    record->shares_pids = !config_makes_namespace(config, NS_PID);
    if (!config_namespace(config, NS_MOUNT))
        record->allocation.covered_mount = mount_id_of(admission->handles.rootfs, NULL);
    if (network >= 0 && sandbox->plan->sealed) {
        if (fstat(network, &status) < 0)
            return fail_errno(err, "stat the network namespace");
        record->allocation.sealed =
            (struct sealed_namespace){config_namespace(config, NS_NETWORK)->path, status.st_ino};
    }
    if (sandbox->plan->lasting)
        record->allocation.layer = own_layer_path(container->arena, record->provenance.execution);
    init->warden.termination_log = open_termination_log(admission);
    return process_identify(getpid(), &record->warden, err) && sandbox_choose_cgroup(sandbox, err) &&
           store_save(container, err);
}

static bool create_layer(struct process *init, struct error *err)
{
    struct sandbox *sandbox = init->sandbox;
    const char *path = init->launch.own_layer = sandbox->container.record.allocation.layer;

    init->warden.artifacts.own_layer = path;
    return !path || (sandbox->layer_claim = own_layer_create(path, err)) >= 0;
}

/* A joined user namespace has the mappings that it has, whatever the config says. */
static bool choose_ids(struct process *init, struct error *err)
{
    struct sandbox *sandbox = init->sandbox;
    const int joined = sandbox->admission.handles.namespaces[NS_USER];
    struct id_maps *ids = &sandbox->container.record.allocation.ids;
    struct id_mapping range;

    *ids = (struct id_maps){sandbox->plan->config.uid_mappings, sandbox->plan->config.gid_mappings};
    if (joined >= 0)
        return user_namespace_read_maps(sandbox->container.arena, joined, &ids->uids, &ids->gids, err);
    if (!sandbox->plan->unique_ids)
        return true;
    sandbox->ids_claim = id_range_claim(&range, err);
    if (sandbox->ids_claim < 0)
        return false;
    LIST_PUSH(sandbox->container.arena, ids->uids, range);
    ids->gids = ids->uids;
    return true;
}

/* Only an exec or an update reads the saved plan, so it is written while init is busy mounting. */
bool process_save_plan(struct process *init, struct error *err)
{
    return store_save_plan(&init->sandbox->container, init->launch.plan, init->sandbox->profile, err);
}

/* A user may move a process only within the scope that systemd has delegated, so the warden goes there first.
 */
static bool join_users_scope(struct process *process, struct error *err)
{
    const struct scope *scope = &process->sandbox->container.record.allocation.scope;

    return !scope->of_user || scope_join(scope, err);
}

static bool spawn(struct process *process, struct error *err)
{
    const struct container *container = &process->sandbox->container;
    const struct relay_caller caller = {process->io->stdio, process->io->console_socket, process->io->detach};
    struct launch *launch = &process->launch;

    launch->ids = container->record.allocation.ids;
    launch->state = store_state(container, process->is_init ? STATUS_CREATING : STATUS_RUNNING);
    launch->execution = process->provenance->execution;
    launch->cache = runtime_cache(container->arena);

    const bool spawned =
        relay_open(container->arena, &process->warden.relay, launch->plan, caller, launch->stdio, err) &&
        backend_spawn(launch, &process->child, err);
    FOR_EACH_IN_ARRAY (fd, launch->stdio)
        fd_close(fd);
    return spawned;
}

static bool record_pid(struct process *init, struct error *err)
{
    struct container *container = &init->sandbox->container;

    return process_identify(init->child.pid, &container->record.init, err) && store_save(container, err);
}

/* This needs the cgroup, and the volumes' descriptors, which the next step closes. */
static bool watch_disk(struct process *init, struct error *err)
{
    const struct admission *admission = &init->sandbox->admission;
    const struct layer_facts own_layer = {.path = init->launch.own_layer};
    struct warden *warden = &init->warden;

    if (!warden->plan->scratch_on_disk)
        return true;
    warden->caps_watched |= 1U << LIMIT_SCRATCH | 1U << LIMIT_SCRATCH_FILES;
    return disk_watch_begin(&warden->disk, warden->plan,
                            own_layer.path ? &own_layer : &admission->facts.layer, &admission->handles,
                            warden->cgroup, warden->state_directory, err);
}

static bool begin_mounts(struct process *init, struct error *err)
{
    const bool begun = backend_begin_mounts(&init->child, err);

    /* The admission's lock is kept until the entry process is gone. Another `create` that saw that process in
     * a joined namespace would refuse the namespace as being in use by a host process. */
    admission_close(&init->sandbox->admission);
    return begun;
}

/* Forking it while init is busy mounting costs the start nothing. A detached warden has time after `create`.
 */
static bool start_watchdog_early(struct process *init, struct error *err)
{
    return init->io->detach || warden_start_watchdog(&init->warden, err);
}

static bool finish_mounts(struct process *process, struct error *err)
{
    return backend_mount(process->warden.arena, &process->child, err) &&
           (!process->is_init || net_devices_move(&process->sandbox->plan->config, process->child.pid, err));
}

/* By the specification, a container is "created" once its environment is, and the hooks come after that. */
static bool run_runtime_hooks(struct process *init, struct error *err)
{
    const struct hooks *hooks = &init->sandbox->plan->config.hooks;
    const struct state state = store_state(&init->sandbox->container, STATUS_CREATED);

    return hooks_run(hooks, HOOK_PRESTART, &state, environ, err) &&
           hooks_run(hooks, HOOK_CREATE_RUNTIME, &state, environ, err);
}

static bool confine(struct process *process, struct error *err)
{
    if (!backend_confine(process->warden.arena, &process->launch, &process->child, err))
        return false;
    if (!text_is_empty(process->child.code.hex))
        process->provenance->code_sha256 = process->child.code.hex;
    return true;
}

static bool record_created(struct process *init, struct error *err)
{
    struct sandbox *sandbox = init->sandbox;
    struct container *container = &sandbox->container;

    if (init->io->detach) {
        sandbox->start_socket = unix_listen(container->directory, START_SOCKET, SOCK_STREAM, err);
        if (sandbox->start_socket < 0)
            return false;
    }
    container->record.sockets = init->child.sockets;
    container->record.phase = PHASE_CREATED;
    return store_save(container, err);
}

/* An exec's signals are held only now, because its set-up waits for as long as the sandbox is paused and must
 * be open to a Ctrl-C meanwhile. As with init, what cannot be recorded does not run. */
static bool record_exec(struct process *process, struct error *err)
{
    return warden_open(&process->warden, err) &&
           open_exec_begin(&process->sandbox->container, process->provenance, err);
}

static const struct lifecycle_step init_steps[] = {
    {write_first_record, "its state could not be saved"},
    {network_seal_joined, "its network could not be sealed"},
    {gateway_prepare, "its gateway could not be prepared"},
    {choose_ids, "its user IDs could not be mapped"},
    {create_layer, "its layer could not be made"},
    {project_start, "its project could not be shown"},
    {secrets_hold, "its secrets could not be held"},
    {notify_make_directory, "its NOTIFY_SOCKET could not be made"},
    {sandbox_create_cgroup, "its limits could not be applied"},
    {spawn, "its namespaces or its root could not be made"},
    {record_pid, "its state could not be saved"},
    {watch_disk, "its scratch was past its limit, or could not be watched"},
    {begin_mounts, "its mounts or devices could not be made"},
    {process_save_plan, "its plan could not be recorded"},
    {network_seal_new, "its network could not be sealed"},
    {gateway_attach, "its gateway could not be attached"},
    {start_watchdog_early, "it could not be tied to its warden"},
    {finish_mounts, "its mounts or devices could not be made"},
    {project_open_upper, "its project could not be shown"},
    {run_runtime_hooks, "a prestart or createRuntime hook failed"},
    {confine, "its program was not found, or it could not be confined"},
    {sandbox_finish_limits, "its limits could not be applied"},
    {record_created, "its state could not be saved"},
    {hand_to_caller, "it could not be handed to the caller"},
    {0},
};

static const struct lifecycle_step exec_steps[] = {
    {join_users_scope, EXEC_NOT_STARTED},
    {spawn, EXEC_NOT_STARTED},
    {finish_mounts, EXEC_NOT_STARTED},
    {confine, EXEC_NOT_STARTED},
    {record_exec, EXEC_NOT_STARTED},
    {hand_to_caller, EXEC_NOT_STARTED},
    {0},
};

bool process_launch(struct process *process, struct error *err)
{
    struct container *container = &process->sandbox->container;

    if (!process->is_init)
        return process_take_steps(process, exec_steps, err) || process_explain_failure(process, err);
    if (!warden_open(&process->warden, err) || !store_claim(container, err))
        return false;
    process->warden.state_directory = container->directory;
    if (!process_take_steps(process, init_steps, err)) {
        fd_close(&process->child.network);
        return process_explain_failure(process, err);
    }
    store_unlock(container->directory);
    return true;
}
