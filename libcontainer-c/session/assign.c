#include "libcontainer-c/session/assign.h"

#include "base/fd.h"
#include "libcontainer-c/isolation/supplies.h"
#include "libcontainer-c/linux/tmpfs.h"

#include <string.h>
#include <unistd.h>

/* In the order that admission adds them to a pooled sandbox's plan. */
enum { WRITABLE_MOUNT_INPUTS, WRITABLE_MOUNT_SECRETS };

static bool same_secrets(granted_list a, granted_list b)
{
    for (size_t i = 0; i < a.count; i++)
        if (a.items[i].value.length != b.items[i].value.length ||
            memcmp(a.items[i].value.data, b.items[i].value.data, a.items[i].value.length) != 0)
            return false;
    return true;
}

/* The task as a bundle would have put it. The arguments stay out, so that the task cannot pass for a pause
 * container, which has no wall time. So do the variables, which the caller has set on purpose. */
static struct plan ask_for(const struct admission *admission, const struct task *task)
{
    struct arena *arena = admission->arena;
    struct plan asked = plan_from_config(&admission->config);

    LIST_DETACH(arena, asked.sandbox.config.annotations);
    FOR_EACH (limit, task->limits)
        LIST_PUSH(arena, asked.sandbox.config.annotations,
                  (struct pair){arena_format(arena, "io.runcage.limits.%s", limit->key), limit->value});
    return asked;
}

/* The files are in the host's memory and outside the cgroup, as those of `once` are. */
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

/* The task decides the process and the limits. All else follows from the profile and the base, and so is as
 * the sandbox was made. */
static struct plan plan_for_task(struct arena *arena, const struct plan *made, const struct plan *judged,
                                 const struct task *task)
{
    struct plan plan = {made->sandbox, judged->process};

    plan.process.config.args = task->args;
    plan.process.granted_env = made->process.granted_env;
    LIST_DETACH(arena, plan.process.granted_env);
    LIST_PUSH_ALL(arena, plan.process.granted_env, task->env);
    memcpy(plan.sandbox.limits, judged->sandbox.limits, sizeof plan.sandbox.limits);
    plan.sandbox.config.resources = judged->sandbox.config.resources;
    plan.sandbox.config.annotations = judged->sandbox.config.annotations;
    plan.sandbox.secrets = (granted_list){0};
    return plan;
}

enum task_fate assign_admit(struct pooled_sandbox *pooled, const struct task *task, struct error *err)
{
    struct sandbox *sandbox = &pooled->sandbox;
    struct warden *warden = &pooled->init.warden;
    struct provenance *provenance = pooled->init.provenance;
    struct arena *arena = sandbox->container.arena;
    const struct plan asked = ask_for(&sandbox->admission, task);
    struct verdict verdict;

    provenance->principal = task->principal;
    provenance->principal_verified = true;
    provenance_name_command(arena, task->args, provenance);
    if (!enforce(arena, AT_CREATE, &asked, sandbox->profile, &sandbox->admission.facts, &verdict, err) ||
        !check_inputs(&sandbox->admission, task, &verdict, err)) {
        refusal_log(provenance, &verdict);
        return verdict.refusal.reason ? TASK_REFUSED : TASK_FAILED;
    }
    pooled->task = task;
    pooled->plan = plan_for_task(arena, &sandbox->admission.verdict.plan, &verdict.plan, task);
    if (!secrets_read(arena, sandbox->profile, &pooled->plan.sandbox, err))
        return TASK_FAILED;

    /* A gateway supervisor that already runs has the old values, to send as headers and to keep out of the
     * log. */
    const granted_list secrets = pooled->plan.sandbox.secrets;
    if (warden->egress.supervisor.pid > 0 && !same_secrets(sandbox->plan->secrets, secrets)) {
        fail(err, "a secret changed while the sandbox was being made");
        return TASK_TOO_LATE;
    }
    process_adopt_plan(&pooled->init, &pooled->plan);
    warden->relay.secrets = warden->artifacts.secrets = warden->egress.gateway_config.secrets = secrets;
    sandbox->container.record.annotations = sandbox->plan->config.annotations;
    provenance->decisions = verdict.decisions;
    FOR_EACH (file, task->files)
        if (S_ISREG(file->mode))
            LIST_PUSH(arena, provenance->inputs,
                      (struct hashed_file){
                          arena_format(arena, INPUT_PLACE "/%s", file->path), file->content.length,
                          arena_strdup(arena, digest_of(file->content.data, file->content.length).hex)});
    return TASK_ENDED;
}

static bool tighten_limits(struct process *init, struct error *err)
{
    const struct sandbox_plan *plan = init->sandbox->plan;
    const struct sandbox_plan *made_with = &init->sandbox->admission.verdict.plan.sandbox;

    if (memcmp(plan->limits, made_with->limits, sizeof plan->limits) == 0)
        return true;
    init->warden.relay.cap = plan->limits[LIMIT_OUTPUT];
    FOR_EACH (tmpfs, init->child.tmpfs)
        if (!tmpfs_shrink(*tmpfs, plan->limits[LIMIT_SCRATCH], plan->limits[LIMIT_SCRATCH_FILES], err))
            return fail_within(err, "limits.scratch or limits.scratchFiles cannot be applied");
    return backend_named(plan->backend)->limit(init->child.pidfd, init->warden.cgroup, plan, err) &&
           warden_guard_cgroup(&init->warden, err);
}

static bool supply_files(struct process *init, struct error *err)
{
    const int *mounts = init->child.writable_mounts.items;
    const struct supplied_files secrets = secret_files(init->warden.arena, init->sandbox->plan);
    struct supplied_files inputs = ((struct pooled_sandbox *)init)->task->files;

    LIST_DETACH(init->warden.arena, inputs);
    FOR_EACH (file, inputs)
        file->mode |= S_ISDIR(file->mode) ? 0755 : 0644;
    return supplies_write(mounts[WRITABLE_MOUNT_INPUTS], inputs, err) &&
           (secrets.count == 0 || supplies_write(mounts[WRITABLE_MOUNT_SECRETS], secrets, err));
}

static bool send_command(struct process *init, struct error *err)
{
    if (!backend_command(&init->launch, &init->child, err))
        return false;
    init->provenance->code_sha256 = init->child.code.hex;
    return true;
}

/* The relay reads nothing before the start, and shares this file's offset. */
static bool fill_stdin(struct process *init, struct error *err)
{
    const struct bytes input = ((struct pooled_sandbox *)init)->task->input;
    const int file = init->io->stdio[STDIN_FILENO];

    return (fd_write_all(file, input.data, input.length) && lseek(file, 0, SEEK_SET) == 0) ||
           fail_errno(err, "supply standard input");
}

/* The files come before the command, whose code may be among them. */
static const struct lifecycle_step steps[] = {
    {tighten_limits, "its limits could not be applied"},
    {supply_files, "its inputs or secrets could not be supplied"},
    {secrets_hold, "its secrets could not be held"},
    {process_save_plan, "its plan could not be recorded"},
    {send_command, "its program was not found, or it could not be confined"},
    {fill_stdin, "its standard input could not be supplied"},
    {0},
};

bool assign_apply(struct pooled_sandbox *pooled, struct error *err)
{
    pooled->sandbox.container.record.receipt_written = false;
    return process_take_steps(&pooled->init, steps, err);
}
