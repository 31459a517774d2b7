/* From a plan to a created container. Each resource is written down before it is made. */
#include "libcontainer-c/lifecycle.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "hooks/hooks.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool write_down_intent(struct execution *execution, struct error *err)
{
    const struct admission *admission = &execution->admission;
    const struct config *config = &admission->verdict.plan.config;
    struct container *container = &execution->container;
    struct record *record = &container->record;
    const int network = admission->handles.namespaces[NS_NETWORK];
    const char *own_cgroup =
        arena_format(container->arena, "runcage-%.64s-%.8s", container->id, record->provenance.execution);
    struct stat status;

    record->version = STORE_VERSION;
    record->bundle = admission->bundle;
    record->created = arena_strdup(container->arena, clock_timestamp().text);
    record->annotations = config->annotations;
    record->hooks.at[HOOK_POSTSTART] = config->hooks.at[HOOK_POSTSTART];
    record->hooks.at[HOOK_POSTSTOP] = config->hooks.at[HOOK_POSTSTOP];
    if (network >= 0 && admission->verdict.plan.sealed) {
        if (fstat(network, &status) < 0)
            return fail_errno(err, "stat the network namespace");
        record->sealed = (struct sealed_namespace){config_namespace(config, NS_NETWORK)->path, status.st_ino};
    }
    return process_identify(getpid(), &record->warden, err) &&
           cgroup_locate(container->arena, config->cgroups_path ? config->cgroups_path : own_cgroup,
                         &record->cgroup, err) &&
           store_save(container, err);
}

/* As in runc, a plain container may make any node; whether it can open one is another matter. */
static device_rule_list all_device_rules(struct arena *arena, const struct plan *plan)
{
    const device_rule_list defaults = default_device_rules(arena);
    device_rule_list rules = plan->config.resources.devices;

    LIST_DETACH(arena, rules);
    if (!plan->enforced)
        LIST_PUSH(arena, rules, (struct device_rule){.allow = true, .access = "m"});
    FOR_EACH (rule, defaults)
        LIST_PUSH(arena, rules, *rule);
    return rules;
}

static bool make_cgroup(struct execution *execution, struct error *err)
{
    const struct plan *plan = &execution->admission.verdict.plan;
    struct cgroup *cgroup = &execution->container.record.cgroup;
    struct resources resources = plan->config.resources;

    resources.devices = all_device_rules(execution->container.arena, plan);
    execution->cgroup_claim = cgroup_create(cgroup, err);
    if (execution->cgroup_claim < 0 || !cgroup_limit(cgroup, &resources, err))
        return fail_within(err, "the container's limits cannot be applied");
    return warden_guard_cgroup(&execution->warden, err);
}

static bool spawn(struct execution *execution, struct error *err)
{
    struct admission *admission = &execution->admission;
    struct container *container = &execution->container;
    struct launch launch = {
        .plan = &admission->verdict.plan,
        .handles = &admission->handles,
        .cgroup = &container->record.cgroup,
        .request = execution->options->request,
        .state = store_state(container, STATUS_CREATING),
        .execution = container->record.provenance.execution,
        .cache = runtime_cache(container->arena),
    };
    const bool spawned =
        relay_open(container->arena, &execution->warden.relay, launch.plan,
                   execution->options->console_socket, execution->detached, launch.stdio, err) &&
        backend_spawn(&launch, &execution->sandbox, err) &&
        process_identify(execution->sandbox.pid, &container->record.init, err) && store_save(container, err);

    FOR_EACH_IN_ARRAY (fd, launch.stdio)
        fd_close(fd);
    admission_close(admission);
    return spawned;
}

static bool run_runtime_hooks(const struct execution *execution, struct error *err)
{
    const struct hooks *hooks = &execution->admission.verdict.plan.config.hooks;
    const struct state state = store_state(&execution->container, STATUS_CREATING);

    return hooks_run(hooks, HOOK_PRESTART, &state, environ, err) &&
           hooks_run(hooks, HOOK_CREATE_RUNTIME, &state, environ, err);
}

static bool write_down_created(struct execution *execution, struct error *err)
{
    struct container *container = &execution->container;

    if (execution->detached) {
        execution->start_socket = unix_listen(container->folder, START_SOCKET, err);
        if (execution->start_socket < 0)
            return false;
    }
    if (!text_is_empty(execution->sandbox.code.hex))
        container->record.provenance.code_sha256 = execution->sandbox.code.hex;
    container->record.phase = PHASE_CREATED;
    return store_save(container, err);
}

/* It holds init's pid and not the warden's, because engines join the container's namespaces by it. */
static bool write_pid_file(const struct execution *execution, struct error *err)
{
    const char *digits = arena_format(execution->container.arena, "%d", execution->sandbox.pid);

    return !execution->options->pid_file ||
           file_replace(AT_FDCWD, execution->options->pid_file, digits, strlen(digits), 0644, err);
}

bool execution_launch(struct execution *execution, struct error *err)
{
    struct sandbox *sandbox = &execution->sandbox;

    if (!warden_open(&execution->warden, err) || !store_claim(&execution->container, err))
        return false;

    const bool created = write_down_intent(execution, err) && make_cgroup(execution, err) &&
                         spawn(execution, err) && backend_mount(execution->container.arena, sandbox, err) &&
                         run_runtime_hooks(execution, err) && backend_confine(sandbox, err) &&
                         relay_take_terminal(&execution->warden.relay, &sandbox->terminal,
                                             execution->warden.plan->enforced, err) &&
                         write_down_created(execution, err) && write_pid_file(execution, err);
    if (!created)
        return fail_within(err, "unable to start container process");
    store_unlock(execution->container.folder);
    return true;
}
