/* The admission of a new sandbox and its init. This is the last place where their plan is changed. */
#include "libcontainer-c/sandbox/internal.h"

#include "libcontainer-c/admission/warnings.h"
#include "libcontainer-c/audit/chain.h"
#include "libcontainer-c/storage/snapshot.h"

static bool is_pooled(const struct create_options *options)
{
    return options->once && options->once->pooled;
}

static bool choose_profile(struct sandbox *sandbox, struct error *err)
{
    const struct once_options *once = sandbox->options->once;
    struct runtime runtime = *sandbox->runtime;

    if (once && once->lasting && !runtime.profile)
        runtime.profile = LASTING_PROFILE;
    if (!sandbox->options->chosen)
        return admission_choose_profile(&sandbox->admission, &runtime, err);
    sandbox->admission = *sandbox->options->chosen;
    sandbox->admission.arena = sandbox->container.arena;
    return true;
}

static bool judge(struct sandbox *sandbox, struct error *err)
{
    struct admission *admission = &sandbox->admission;
    struct provenance *provenance = &sandbox->container.record.provenance;
    const bool admitted = admission_judge(admission, sandbox->options->request, err);

    sandbox->profile = admission->profile;
    sandbox->container.record.on_end = admission->profile->on_end;
    provenance->log = runtime_audit_settings(admission->arena, &admission->policy);
    provenance->container = sandbox->container.id;
    provenance->profile = admission->profile->name;
    provenance->policy_sha256 = admission->policy.sha256.hex;
    provenance->enforced = admission->profile->enforce;
    provenance->backend = admission->profile->backend;
    provenance->backend_version = admission->backend_version;
    provenance->rootfs = admission->rootfs;
    if (admission->image.name) {
        provenance->image = admission->image.name;
        provenance->image_digest = admission->image.digest;
    }
    provenance->decisions = admission->verdict.decisions;

    /* Nobody has asked for a pooled sandbox, and a pool that is refused tries again and again. */
    if (!is_pooled(sandbox->options))
        refusal_log(provenance, &admission->verdict);

    /* The log is checked now, because engines leave a container behind if its `start` fails. */
    return admitted && chain_check(provenance->log.path, err) && chain_check_head(provenance->log.head, err);
}

/* A pooled sandbox gets its command, inputs and secrets when it is assigned, so it has empty mounts for them.
 */
static void leave_vacant(struct sandbox *sandbox)
{
    struct arena *arena = sandbox->container.arena;
    struct plan *plan = &sandbox->admission.verdict.plan;

    plan->process.config.args = (string_list){0};
    plan_supply_later(arena, &plan->sandbox, INPUT_PLACE);
    if (secret_files(arena, &plan->sandbox).count > 0)
        plan_supply_later(arena, &plan->sandbox, SECRETS_PLACE);

    /* No receipt is owed until it is assigned, not even by `gc`. */
    sandbox->container.record.receipt_written = true;
}

/* The sockets belong to the container's first process, which is what LISTEN_PID tells it. */
static void announce_listen_fds(struct arena *arena, const struct create_options *options, string_list *env)
{
    if (options->request.listen_fds == 0)
        return;
    LIST_PUSH(arena, *env, arena_format(arena, "LISTEN_FDS=%u", options->request.listen_fds));
    LIST_PUSH(arena, *env, "LISTEN_PID=1");
    if (options->listen_fd_names)
        LIST_PUSH(arena, *env, arena_format(arena, "LISTEN_FDNAMES=%s", options->listen_fd_names));
}

/* What comes from the operator or from runcage itself, and so is not judged. */
static bool add_grants(struct sandbox *sandbox, struct error *err)
{
    struct admission *admission = &sandbox->admission;
    struct arena *arena = admission->arena;
    struct plan *plan = &admission->verdict.plan;
    struct provenance *provenance = &sandbox->container.record.provenance;
    const struct once_options *once = sandbox->options->once;

    if (!secrets_read(arena, admission->profile, &plan->sandbox, err) ||
        (once && !(once_populate(admission, sandbox->container.id, once, &sandbox->inputs, err) &&
                   project_populate(admission, &sandbox->admitted_project, err))))
        return false;
    if (is_pooled(sandbox->options))
        leave_vacant(sandbox);
    else
        plan_supply(arena, &plan->sandbox, SECRETS_PLACE, secret_files(arena, &plan->sandbox));
    if (plan->sandbox.own_trust)
        plan_supply_later(arena, &plan->sandbox, TRUST_PLACE);
    announce_listen_fds(arena, sandbox->options, &plan->process.granted_env);
    notify_add_to_plan(sandbox);
    FOR_EACH (secret, plan->sandbox.secrets)
        LIST_PUSH(arena, provenance->secrets, secret->name);
    provenance->inputs = sandbox->inputs.hashes;
    provenance->decisions = admission->verdict.decisions;
    warn_of_decisions(arena, &admission->verdict, !once);
    return true;
}

static bool compose(struct sandbox *sandbox, const struct once_options *once, struct error *err)
{
    struct admission *admission = &sandbox->admission;

    if (!once_compose(admission, once, &sandbox->inputs, err))
        return false;
    sandbox->project_origin =
        snapshot_project_origin(admission->arena, &admission->images, &admission->image);
    if (sandbox->project_origin.baseline && once->workspace)
        return fail(err, "--workspace: the snapshot \"%s\" has a project of its own", admission->image.name);
    return project_compose(admission, once->workspace, &sandbox->project_origin, &sandbox->admitted_project,
                           err);
}

bool sandbox_admit(struct process *init, const struct create_options *options, struct error *err)
{
    struct sandbox *sandbox = init->sandbox;
    struct admission *admission = &sandbox->admission;
    struct record *record = &sandbox->container.record;

    sandbox->options = options;
    record->is_orphan = options->once != NULL;
    record->boot = boot_identify(admission->arena);
    init->is_init = true;
    init->io = &options->io;
    init->provenance = &record->provenance;
    init->launch.handles = &admission->handles;
    init->launch.request = options->request;
    init->launch.cgroup = init->warden.cgroup = &record->allocation.cgroup;
    process_adopt_plan(init, &admission->verdict.plan);
    return container_id_check(options->id, err) && choose_profile(sandbox, err) &&
           (options->once ? compose(sandbox, options->once, err)
                          : admission_read_bundle(admission, options->bundle, err)) &&
           provenance_begin(admission->arena, &admission->config, &record->provenance, err) &&
           judge(sandbox, err) && check_io_options(init->io, init->plan->config.terminal, err) &&
           add_grants(sandbox, err) &&
           (!sandbox->profile->artifacts.dir || artifact_directory_open(init, err));
}
