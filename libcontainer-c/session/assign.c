#include "libcontainer-c/session/assign.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "libcontainer-c/isolation/supplies.h"
#include "libcontainer-c/linux/tmpfs.h"

#include <string.h>

/* In the order that spare_vacate asks for them. */
enum { WRITABLE_MOUNT_INPUTS, WRITABLE_MOUNT_SECRETS };

static bool same_secrets(granted_list a, granted_list b)
{
    for (size_t i = 0; i < a.count; i++)
        if (a.items[i].value.length != b.items[i].value.length ||
            memcmp(a.items[i].value.data, b.items[i].value.data, a.items[i].value.length) != 0)
            return false;
    return true;
}

/* A supervisor that already runs has the old values: to send as headers, and to keep out of the log. */
static enum task_fate renew_secrets(struct execution *execution, struct error *err)
{
    struct sandbox_plan *plan = &execution->admission.verdict.plan.sandbox;
    struct warden *warden = &execution->warden;
    const granted_list old = plan->secrets;

    plan->secrets = (granted_list){0};
    if (!secrets_read(warden->arena, execution->admission.profile, plan, err))
        return TASK_FAILED;
    if (warden->egress.supervisor.pid > 0 && !same_secrets(old, plan->secrets)) {
        fail(err, "a secret changed while the sandbox was being made");
        return TASK_TOO_LATE;
    }
    warden->relay.secrets = warden->artifacts.secrets = warden->egress.gateway_config.secrets = plan->secrets;
    return TASK_ENDED;
}

/* The task as a bundle would have put it. The arguments stay out, so that none passes for a pause container's
 * and is let off the clock. */
static struct plan ask_for(const struct admission *admission, const struct task *task)
{
    struct arena *arena = admission->arena;
    struct plan asked = plan_from_config(&admission->config);
    struct process_config *process = &asked.process.config;

    LIST_DETACH(arena, process->env);
    FOR_EACH (variable, task->env)
        LIST_PUSH(arena, process->env, *variable);
    LIST_DETACH(arena, asked.sandbox.config.annotations);
    FOR_EACH (limit, task->limits)
        LIST_PUSH(arena, asked.sandbox.config.annotations,
                  (struct pair){arena_format(arena, "io.runcage.limits.%s", limit->key), limit->value});
    return asked;
}

/* They are in the host's memory and outside the cgroup, as those of `once` are. */
static bool check_inputs(const struct admission *admission, const struct task *task, struct verdict *verdict,
                         struct error *err)
{
    const uint64_t *limits = verdict->plan.sandbox.limits;
    uint64_t bytes = 0;

    FOR_EACH (file, task->files)
        bytes += file->content.length;
    if (bytes <= limits[LIMIT_SCRATCH] && task->files.count <= limits[LIMIT_SCRATCH_FILES])
        return true;

    const enum limit passed = bytes > limits[LIMIT_SCRATCH] ? LIMIT_SCRATCH : LIMIT_SCRATCH_FILES;
    const char *key = limit_key(passed)->name;
    verdict->refusal =
        (struct refusal){.reason = arena_format(admission->arena, "the files exceed %s of %s", key,
                                                limit_format(passed, limits[passed]).text),
                         .key = key};
    return fail(err, "refused by profile \"%s\": %s", admission->profile->name, verdict->refusal.reason);
}

static void hash_inputs(struct arena *arena, const struct task *task, struct provenance *provenance)
{
    FOR_EACH (file, task->files)
        if (S_ISREG(file->mode))
            LIST_PUSH(arena, provenance->inputs,
                      (struct hashed_file){
                          arena_format(arena, INPUT_PLACE "/%s", file->path), file->content.length,
                          arena_strdup(arena, digest_of(file->content.data, file->content.length).hex)});
}

/* All else in the plan follows from the profile and the base, and so is as the sandbox was made. */
static void adopt(struct execution *execution, const struct task *task, const struct verdict *verdict)
{
    struct sandbox_plan *plan = &execution->admission.verdict.plan.sandbox;
    struct record *record = &execution->container.record;

    execution->tightened = memcmp(plan->limits, verdict->plan.sandbox.limits, sizeof plan->limits) != 0;
    memcpy(plan->limits, verdict->plan.sandbox.limits, sizeof plan->limits);
    execution->admission.verdict.plan.process = verdict->plan.process;
    execution->admission.verdict.plan.process.config.args = task->args;
    plan->config.resources = verdict->plan.sandbox.config.resources;
    plan->config.annotations = record->annotations = verdict->plan.sandbox.config.annotations;
    record->provenance.decisions = verdict->decisions;
    hash_inputs(execution->container.arena, task, &record->provenance);
}

enum task_fate claim_judge(struct execution *execution, const struct task *task, struct error *err)
{
    const struct admission *admission = &execution->admission;
    struct provenance *provenance = &execution->container.record.provenance;
    const struct plan asked = ask_for(admission, task);
    struct facts facts = admission->facts;
    struct verdict verdict;
    struct error unrecorded;

    /* A variable may name one of the task's files, whose directory is no part of the base or the config. */
    LIST_DETACH(admission->arena, facts.root.entries);
    LIST_PUSH(admission->arena, facts.root.entries, path_leaf(INPUT_PLACE));
    provenance->principal = task->principal;
    provenance->principal_verified = true;
    provenance_name_command(admission->arena, task->args, provenance);
    if (enforce(admission->arena, AT_CREATE, &asked, admission->profile, &facts, &verdict, err) &&
        check_inputs(admission, task, &verdict, err)) {
        adopt(execution, task, &verdict);
        return renew_secrets(execution, err);
    }
    if (verdict.refusal.reason && !audit_refused(provenance, &verdict.refusal, &unrecorded))
        log_warning("%s", unrecorded.message);
    return verdict.refusal.reason ? TASK_REFUSED : TASK_FAILED;
}

static bool bind_limits(struct execution *execution, const struct task *task, struct error *err)
{
    struct warden *warden = &execution->warden;
    const uint64_t *limits = warden->plan->limits;

    (void)task;
    if (!execution->tightened)
        return true;
    warden->relay.cap = limits[LIMIT_OUTPUT];
    FOR_EACH (tmpfs, execution->sandbox.tmpfs)
        if (!tmpfs_shrink(*tmpfs, limits[LIMIT_SCRATCH], limits[LIMIT_SCRATCH_FILES], err))
            return fail_within(err, "limits.scratch or limits.scratchFiles cannot be applied");
    return backend_named(warden->plan->backend)
               ->limit(execution->sandbox.pidfd, warden->cgroup, warden->plan, err) &&
           warden_guard_cgroup(warden, err);
}

static bool bind_files(struct execution *execution, const struct task *task, struct error *err)
{
    const fd_list writable_mounts = execution->sandbox.writable_mounts;
    const struct supplied_files secrets = secret_files(execution->container.arena, execution->warden.plan);
    struct supplied_files inputs = task->files;

    LIST_DETACH(execution->container.arena, inputs);
    FOR_EACH (file, inputs)
        file->mode |= S_ISDIR(file->mode) ? 0755 : 0644;
    return supplies_write(writable_mounts.items[WRITABLE_MOUNT_INPUTS], inputs, err) &&
           (secrets.count == 0 ||
            supplies_write(writable_mounts.items[WRITABLE_MOUNT_SECRETS], secrets, err));
}

/* What an operator's `exec` or `update` goes by. */
static bool bind_terms(struct execution *execution, const struct task *task, struct error *err)
{
    (void)task;
    fd_close(&execution->warden.secrets);
    return secrets_hold(execution, err) &&
           store_save_plan(&execution->container, &execution->admission.verdict.plan,
                           execution->admission.profile, err);
}

static bool bind_command(struct execution *execution, const struct task *task, struct error *err)
{
    (void)task;
    if (!backend_command(&execution->launch, &execution->sandbox, err))
        return false;
    execution->container.record.provenance.code_sha256 = execution->sandbox.code.hex;
    return true;
}

/* The files come before the command, whose code may be among them. */
static const struct {
    bool (*take)(struct execution *execution, const struct task *task, struct error *err);
    const char *failure;
} steps[] = {
    {bind_limits, "its limits could not be applied"},
    {bind_files, "its inputs or secrets could not be supplied"},
    {bind_terms, "its terms could not be recorded"},
    {bind_command, "its program was not found, or it could not be confined"},
};

bool claim_bind(struct execution *execution, const struct task *task, struct error *err)
{
    execution->container.record.receipt_written = false;
    FOR_EACH_IN_ARRAY (step, steps) {
        if (step->take(execution, task, err))
            continue;
        execution->failure = step->failure;
        return false;
    }
    return true;
}
