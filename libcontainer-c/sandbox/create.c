/* `create` and `run`: admit a bundle, then become its warden or leave one behind. */
#include "libcontainer-c/sandbox/lifecycle.h"

#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/admission/warnings.h"
#include "libcontainer-c/audit/chain.h"
#include "libcontainer-c/sandbox/detach.h"
#include "libcontainer-c/sandbox/orphans.h"
#include "libcontainer-c/sandbox/run_result.h"

#include <unistd.h>

void execution_close(struct execution *execution)
{
    admission_close(&execution->admission);
    fd_close(&execution->admission.base_lock);
    store_close(&execution->container);
    fd_close(&execution->warden.artifacts.directory);
    FOR_EACH (source, execution->inputs.sources)
        fd_close(source);
    FOR_EACH (writable_mount, execution->sandbox.writable_mounts)
        fd_close(writable_mount);
}

#define OWNED_EXECUTION CLEANUP(execution_close) struct execution

void execution_begin(struct execution *execution, struct arena *arena, const struct runtime *runtime,
                     const struct create_options *options)
{
    *execution = (struct execution){
        .runtime = runtime,
        .options = options,
        .admission = admission_begin(arena, TO_CREATE),
        .container = CONTAINER(arena, runtime_root(arena, runtime), options->id),
        .sandbox = NO_CHILD,
        .warden = NEW_WARDEN(arena, &execution->admission.verdict.plan.sandbox,
                             &execution->container.record.allocation.cgroup, &execution->sandbox),
        .cgroup_claim = -1,
        .ids_claim = -1,
        .start_socket = -1,
    };
    execution->container.record.is_orphan = options->once != NULL;
    execution->container.record.boot = boot_identify(arena);
}

static bool judge(struct execution *execution, struct error *err)
{
    struct admission *admission = &execution->admission;
    struct provenance *provenance = &execution->container.record.provenance;
    const bool admitted = admission_judge(admission, execution->options->request, err);
    struct error unrecorded;

    provenance->log = runtime_audit_settings(admission->arena, &admission->policy);
    execution->container.record.on_end = admission->profile->on_end;
    provenance->container = execution->options->id;
    provenance->profile = admission->profile->name;
    provenance->policy_sha256 = admission->policy.sha256.hex;
    provenance->enforced = admission->profile->enforce;
    provenance->backend = admission->profile->backend;
    provenance->backend_version = admission->backend_version;
    provenance->rootfs = admission->rootfs;
    provenance->decisions = admission->verdict.decisions;

    /* Nobody has asked for a spare, and a pool that is refused keeps trying. */
    const struct once_options *once = execution->options->once;
    if (admission->verdict.refusal.reason && !(once && once->pooled) &&
        !audit_refused(provenance, &admission->verdict.refusal, &unrecorded))
        log_warning("%s", unrecorded.message);

    /* Better now than at `start`, after whose failure engines leave the container behind. */
    return admitted && chain_check(provenance->log.path, err) && chain_check_head(provenance->log.head, err);
}

static bool add_grants(struct execution *execution, struct error *err)
{
    struct admission *admission = &execution->admission;
    struct sandbox_plan *plan = &admission->verdict.plan.sandbox;
    struct provenance *provenance = &execution->container.record.provenance;
    const struct once_options *once = execution->options->once;

    if (!secrets_read(admission->arena, admission->profile, plan, err) ||
        (once && !once_populate(admission, once, &execution->inputs, err)))
        return false;
    if (once && once->pooled)
        spare_vacate(execution);
    else
        plan_supply(admission->arena, plan, SECRETS_PLACE, secret_files(admission->arena, plan));
    FOR_EACH (secret, plan->secrets)
        LIST_PUSH(admission->arena, provenance->secrets, secret->name);
    provenance->inputs = execution->inputs.hashes;
    provenance->decisions = admission->verdict.decisions;
    warn_of_decisions(admission->arena, &admission->verdict, !once);
    return !admission->profile->artifacts.dir || artifact_directory_open(execution, err);
}

static bool choose_profile(struct execution *execution, struct error *err)
{
    const struct admission *chosen = execution->options->chosen;
    struct admission *admission = &execution->admission;

    if (!chosen)
        return admission_choose_profile(admission, execution->runtime, err);
    *admission = *chosen;
    admission->arena = execution->container.arena;
    return true;
}

bool execution_admit(struct execution *execution, struct error *err)
{
    const struct once_options *once = execution->options->once;
    struct admission *admission = &execution->admission;

    return container_id_check(execution->options->id, err) && choose_profile(execution, err) &&
           (once ? once_compose(admission, once, &execution->inputs, err)
                 : admission_read_bundle(admission, execution->options->bundle, err)) &&
           provenance_begin(admission->arena, &admission->config, &execution->container.record.provenance,
                            err) &&
           judge(execution, err) &&
           check_io_options(&execution->options->io, admission->config.process->terminal, err) &&
           add_grants(execution, err);
}

static bool set_up(void *execution, struct error *err)
{
    return execution_launch(execution, err);
}

static void abandon(void *execution)
{
    execution_abandon(execution);
}

static void see_out(void *execution)
{
    execution_serve_start(execution);
    execution_see_out(execution);
}

bool container_create(const struct runtime *runtime, const struct create_options *options, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_EXECUTION execution;

    execution_begin(&execution, &arena, runtime, options);
    return execution_admit(&execution, err) &&
           detach(&(struct detached_work){&execution, &execution.warden.relay, set_up, abandon, see_out},
                  err);
}

static bool start_in_foreground(struct execution *execution, struct error *err)
{
    const char *managers_socket = execution->options->request.notify_socket;
    OWNED_FD notices = -1;

    if (!notify_listen(&execution->container, managers_socket, &notices, err) ||
        !execution_start(execution, err) || !execution_run_poststart(execution, err))
        return false;
    while (notices >= 0 && warden_watch(&execution->warden, notices) &&
           !notify_pass_on(notices, managers_socket, getpid()))
        continue;
    return true;
}

static bool see_out_in_foreground(struct execution *execution, struct error *err)
{
    const struct create_options *options = execution->options;
    struct container *container = &execution->container;

    if (options->once && options->once->remarks)
        execution->warden.relay.remarks = (struct remarks){run_remarks, execution};
    execution_see_out(execution);
    warden_reap(&execution->warden);
    if (options->once && !orphans_settle(container, &execution->receipt, err))
        return false;

    if (options->keep || (store_lock(container, err) && container_destroy(container, err)))
        return true;

    /* A failed teardown must not pass for success, nor hide how the workload failed. */
    if (container->record.outcome->exit_code.value == 0)
        return false;
    log_error("%s", err->message);
    return true;
}

bool sandbox_run(const struct runtime *runtime, const struct create_options *options,
                 struct run_result *result, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_EXECUTION execution;

    if (options->once)
        orphans_glance(runtime);
    execution_begin(&execution, &arena, runtime, options);

    const bool started = execution_admit(&execution, err) && execution_check_startable(&execution, err) &&
                         execution_launch(&execution, err) && start_in_foreground(&execution, err);
    if (!started)
        execution_abandon(&execution);

    const bool ended = started && see_out_in_foreground(&execution, err);
    run_result_fill(&execution, started ? NULL : err, result);
    return ended;
}
