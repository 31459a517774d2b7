/* The admission of a further process, under the plan and the profile that were saved for its sandbox. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/path.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static bool open_sandbox(struct process *process, const struct exec_options *options, struct error *err)
{
    struct container *container = &process->sandbox->container;
    const struct record *record = &container->record;
    struct exec_target *target = arena_alloc(container->arena, 1, sizeof *target);

    if (!store_open(container, err))
        return false;

    /* Its own warden counts its commands for the receipt. */
    if (record->provenance.lasting)
        return fail(err, "this is a lasting sandbox, so use \"runcage sandbox exec\"");

    const enum status status = container_status(container);
    *target = (struct exec_target){process_open(record->init), (pid_t)record->init.pid, record->sockets};
    if (target->init >= 0)
        process->launch.exec_target = target;
    process->warden.container = target->init;
    if (status == STATUS_CREATING)
        return fail(err, "cannot exec in a container that is being created");
    if (status == STATUS_STOPPED || target->init < 0)
        return fail(err, "cannot exec in a stopped container");
    return status != STATUS_PAUSED || options->ignore_paused ||
           fail(err, "cannot exec in a paused container (use --ignore-paused to override)");
}

/* The process goes into the cgroup that init is in by now, or into one beneath the container's. */
static bool choose_cgroup(struct process *process, string_list beneath, struct error *err)
{
    const struct container *container = &process->sandbox->container;
    struct cgroup *cgroup = arena_alloc(container->arena, 1, sizeof *cgroup);

    *cgroup = container->record.allocation.cgroup;
    process->launch.cgroup = cgroup;
    return beneath.count > 0 ? cgroup_descend(container->arena, cgroup, beneath, err)
                             : cgroup_follow(container->arena, cgroup, process->launch.exec_target->pid, err);
}

/* An exec shares the container's execution ID, and has one of its own beside it. */
static bool begin_provenance(struct process *process, const struct plan *asked, struct error *err)
{
    const struct container *container = &process->sandbox->container;
    const struct config config = plan_to_config(container->arena, asked);
    struct provenance *provenance = arena_alloc(container->arena, 1, sizeof *provenance);

    process->provenance = provenance;
    *provenance = container->record.provenance;
    provenance->code_sha256 = NULL;
    if (!provenance_begin(container->arena, &config, provenance, err))
        return false;
    provenance->exec = provenance->execution;
    provenance->execution = container->record.provenance.execution;
    return true;
}

/* `env.plainValues` asks whether a path's top directory exists, and the workload may have made it since
 * `create`. Init's root shows that on the native back end, and the engine's layer on the others. */
static void gather_top_directories(const struct container *container, string_list env, struct facts *facts)
{
    struct arena *arena = container->arena;
    const struct record *record = &container->record;
    const char *roots[] = {record->provenance.rootfs,
                           arena_format(arena, "/proc/%d/root", (pid_t)record->init.pid)};
    const size_t count = record->runs_on == BACKEND_NATIVE ? 2 : 1;
    struct stat status;

    FOR_EACH (variable, env) {
        const char *value = strchr(*variable, '=') + 1;

        for (const char *path = value; *path == '/'; path += strcspn(path, ":"), path += strspn(path, ":")) {
            const char *top = arena_strndup(arena, path + 1, strcspn(path + 1, "/:"));

            for (size_t i = 0; i < count && !strings_contain(facts->root.entries, top); i++)
                if (lstat(arena_format(arena, "%s/%s", roots[i], top), &status) == 0)
                    LIST_PUSH(arena, facts->root.entries, top);
        }
    }
}

/* Engines send a container's variables again with each exec, and only a changed one deserves a notice. Not
 * even a hash of a withheld value is saved, so the bundle is read again. If it is gone, every variable counts
 * as changed. */
static string_list variables_at_create(const struct container *container)
{
    struct arena *arena = container->arena;
    const char *path = path_resolve(arena, container->record.bundle, "config.json");
    struct config config = {0};
    struct error unread;
    struct bytes text;

    if (file_read(arena, AT_FDCWD, path, JSON_MAX_BYTES, &text, &unread) &&
        config_parse(arena, path, text, &config, &unread) && config.process)
        return config.process->env;
    return (string_list){0};
}

static bool judge(struct process *process, const struct exec_options *options, const struct saved_plan *saved,
                  struct verdict *verdict, struct error *err)
{
    const struct container *container = &process->sandbox->container;
    struct arena *arena = container->arena;
    const struct process_config *init = &saved->plan.process.config;
    struct process_config inherited = *init;
    struct plan asked = saved->plan;
    struct facts facts = {.request = process->launch.request,
                          .started = container->record.phase == PHASE_STARTED};

    if (asked.process.supplies_home)
        inherited.env = environment_without(arena, init->env, "HOME");
    if (!options->describe(arena, options->context, &inherited, &asked.process.config,
                           &asked.sandbox.config.unsupported, err) ||
        !begin_provenance(process, &asked, err) || !gather_caller(&facts, err))
        return false;
    if (asked.process.config.user.uid == init->user.uid)
        facts.home = environment_find(init->env, "HOME");
    if (asked.process.dropped_env.count > 0)
        asked.process.created_env = variables_at_create(container);
    if (saved->profile.env_plain_values)
        gather_top_directories(container, asked.process.config.env, &facts);

    const bool admitted = enforce(arena, AT_EXEC, &asked, &saved->profile, &facts, verdict, err);
    process->provenance->decisions = verdict->decisions;
    refusal_log(process->provenance, verdict);
    return admitted;
}

bool sandbox_admit_exec(struct process *process, const struct exec_options *options, struct error *err)
{
    static const struct cgroup no_cgroup;
    struct sandbox *sandbox = process->sandbox;
    struct container *container = &sandbox->container;
    struct saved_plan *saved = arena_alloc(container->arena, 1, sizeof *saved);
    struct verdict *verdict = arena_alloc(container->arena, 1, sizeof *verdict);

    sandbox->plan = &saved->plan.sandbox;
    sandbox->profile = &saved->profile;
    process->io = &options->io;
    process->launch.request.preserved_fds = options->preserved_fds;

    /* A warden kills all that is in its cgroup when its process ends, and the sandbox is to outlive this one.
     */
    process->warden.cgroup = &no_cgroup;
    if (!open_sandbox(process, options, err) || !store_read_plan(container, saved, err) ||
        !choose_cgroup(process, options->cgroups, err) || !judge(process, options, saved, verdict, err))
        return false;
    /* The other caps end the sandbox as a whole, so init's warden watches them and the exec's does not. */
    for (enum limit limit = 0; limit < LIMITS; limit++)
        if (limit != LIMIT_OUTPUT &&
            (limit != LIMIT_MEMORY || verdict->plan.sandbox.out_of_memory == OOM_ENDS_SANDBOX))
            verdict->plan.sandbox.limits[limit] = NO_LIMIT;
    process_adopt_plan(process, &verdict->plan);
    return secrets_recall(container, &verdict->plan.sandbox.secrets, err) &&
           check_io_options(process->io, process->plan->config.terminal, err);
}
