/* `exec`: a further process in a container, under the container's terms and with a warden of its own. */
#include "libcontainer-c/sandbox/lifecycle.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "libcontainer-c/sandbox/detach.h"
#include "libcontainer-c/state/open_execs.h"
#include "libcontainer-c/warden/background.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

enum { ENDING_BEGINS_MS = 100, ENDING_FINISHES_MS = 1000 };

struct visit {
    const struct exec_options *options;
    struct container container;
    struct saved_plan saved_plan;
    struct verdict verdict;
    struct provenance provenance;
    struct cgroup cgroup;    /* the container's, or one beneath it */
    struct cgroup no_cgroup; /* what the warden watches: the caps are the container's warden's business */
    struct exec_target exec_target;
    struct launch launch;
    struct backend_child sandbox;
    struct warden warden;
    const char *failure;
    int exit_status;
};

static void visit_close(struct visit *visit)
{
    fd_close(&visit->exec_target.init);
    store_close(&visit->container);
}

static bool find_container(struct visit *visit, struct error *err)
{
    struct container *container = &visit->container;
    const struct record *record = &container->record;

    if (!store_open(container, err))
        return false;

    const enum status status = container_status(container);
    visit->exec_target =
        (struct exec_target){process_open(record->init), (pid_t)record->init.pid, record->sockets};
    if (status == STATUS_CREATING)
        return fail(err, "cannot exec in a container that is being created");
    if (status == STATUS_STOPPED || visit->exec_target.init < 0)
        return fail(err, "cannot exec in a stopped container");
    if (status == STATUS_PAUSED && !visit->options->ignore_paused)
        return fail(err, "cannot exec in a paused container (use --ignore-paused to override)");
    visit->cgroup = record->allocation.cgroup;
    return store_read_plan(container, &visit->saved_plan, err) &&
           (visit->options->cgroups.count > 0
                ? cgroup_descend(container->arena, &visit->cgroup, visit->options->cgroups, err)
                : cgroup_follow(container->arena, &visit->cgroup, visit->exec_target.pid, err));
}

/* An exec shares the container's execution ID, and has one of its own beside it. */
static bool begin_provenance(struct visit *visit, const struct config *config, struct error *err)
{
    struct provenance *provenance = &visit->provenance;
    const struct provenance *containers = &visit->container.record.provenance;

    *provenance = *containers;
    provenance->code_sha256 = NULL;
    if (!provenance_begin(visit->container.arena, config, provenance, err))
        return false;
    provenance->exec = provenance->execution;
    provenance->execution = containers->execution;
    return true;
}

/* `env.plainValues` asks whether a path's top directory exists, and the workload may have made it since
 * `create`. Init's root shows that on the native back end, and the engine's layer on the others. */
static void gather_top_directories(const struct visit *visit, string_list env, struct facts *facts)
{
    struct arena *arena = visit->container.arena;
    const struct record *record = &visit->container.record;
    const char *roots[] = {record->provenance.rootfs,
                           arena_format(arena, "/proc/%d/root", visit->exec_target.pid)};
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

/* Engines send a container's variables again with each exec, and only a changed one is news. Not even a hash
 * of a withheld value is saved, so the bundle is read again. If it is gone, every variable is news. */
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

static bool judge(struct visit *visit, struct error *err)
{
    struct arena *arena = visit->container.arena;
    struct plan asked = visit->saved_plan.plan;
    const struct process_config *init = &visit->saved_plan.plan.process.config;
    struct facts facts = {.request.preserved_fds = visit->options->preserved_fds,
                          .started = visit->container.record.phase == PHASE_STARTED};
    struct error unrecorded;

    struct process_config inherited = *init;
    if (asked.process.supplies_home)
        inherited.env = environment_without(arena, init->env, "HOME");
    if (!visit->options->describe(arena, visit->options->context, &inherited, &asked.process.config,
                                  &asked.sandbox.config.unsupported, err))
        return false;

    const struct config config = plan_to_config(arena, &asked);
    if (!begin_provenance(visit, &config, err) || !gather_caller(&facts, err))
        return false;
    if (asked.process.config.user.uid == init->user.uid)
        facts.home = environment_find(init->env, "HOME");
    if (asked.process.dropped_env.count > 0)
        asked.process.created_env = variables_at_create(&visit->container);
    if (visit->saved_plan.profile.env_plain_values)
        gather_top_directories(visit, asked.process.config.env, &facts);

    const bool admitted =
        enforce(arena, AT_EXEC, &asked, &visit->saved_plan.profile, &facts, &visit->verdict, err);
    visit->provenance.decisions = visit->verdict.decisions;
    if (visit->verdict.refusal.reason &&
        !audit_refused(&visit->provenance, &visit->verdict.refusal, &unrecorded))
        log_warning("%s", unrecorded.message);

    /* The other caps end the container as a whole. */
    for (enum limit limit = 0; limit < LIMITS; limit++)
        if (limit != LIMIT_OUTPUT &&
            (limit != LIMIT_MEMORY || visit->verdict.plan.sandbox.out_of_memory == OOM_ENDS_SANDBOX))
            visit->verdict.plan.sandbox.limits[limit] = NO_LIMIT;
    return admitted && secrets_recall(&visit->container, &visit->verdict.plan.sandbox, err) &&
           check_io_options(&visit->options->io, asked.process.config.terminal, err);
}

static bool spawn(struct visit *visit, struct error *err)
{
    const struct container *container = &visit->container;
    const struct scope *scope = &container->record.allocation.scope;

    visit->launch = (struct launch){
        .exec_target = &visit->exec_target,
        .plan = &visit->verdict.plan,
        .cgroup = &visit->cgroup,
        .ids = container->record.allocation.ids,
        .request.preserved_fds = visit->options->preserved_fds,
        .state = store_state(container, STATUS_RUNNING),
        .execution = visit->provenance.execution,
        .cache = runtime_cache(container->arena),
    };
    return (!scope->of_user || scope_join(scope, err)) &&
           spawn_with_relay(&visit->launch, &visit->warden, &visit->options->io, err);
}

/* As with `start`: if it cannot be recorded, it does not run. */
static bool record(struct visit *visit, struct error *err)
{
    visit->provenance.code_sha256 = visit->sandbox.code.hex;
    return open_exec_begin(&visit->container, &visit->provenance, err);
}

static bool container_is_ending(const struct visit *visit)
{
    int status = 0;

    return pidfd_await(visit->exec_target.init, 0) || process_is_exiting(visit->exec_target.pid, &status);
}

/* The container's warden empties the cgroup once init has ended. A process that got there only afterwards,
 * in a pid namespace that lives on, would run off the clock. */
static bool start(struct visit *visit, struct error *err)
{
    if (pidfd_await(visit->exec_target.init, 0))
        return fail(err, "the container has ended");
    if (visit->verdict.plan.sandbox.limits[LIMIT_MEMORY] != NO_LIMIT &&
        !memory_observe(&visit->warden, &visit->container.record.allocation.cgroup,
                        visit->container.directory, err))
        return false;
    warden_start_clock(&visit->warden);
    if (!backend_start(&visit->sandbox, err))
        return false;

    const enum start_result result = backend_start_result(&visit->sandbox, err);
    if (result == START_EXEC_FAILED)
        visit->failure = "its program could not be executed";
    return result != START_FAILED;
}

/* Signals are held only late, because set-up waits for as long as the container is paused. */
static bool set_up(void *context, struct error *err)
{
    struct visit *visit = context;
    struct arena *arena = visit->container.arena;
    const bool started = spawn(visit, err) && backend_mount(arena, &visit->sandbox, err) &&
                         backend_confine(arena, &visit->launch, &visit->sandbox, err) &&
                         warden_open(&visit->warden, err) && record(visit, err) &&
                         hand_to_caller(&visit->warden, &visit->options->io, "setns", err) &&
                         start(visit, err);

    if (!started && container_is_ending(visit))
        return fail(err, "cannot exec in a stopped container");
    return started || fail_within(err, "unable to start container process");
}

/* A process that SIGKILL took just as its container was ending has that ending for its own. */
static void adopt_containers_ending(struct visit *visit, struct outcome *outcome)
{
    struct container *container = &visit->container;
    struct backoff to_begin = {.deadline_ms = clock_now_ms() + ENDING_BEGINS_MS};
    struct backoff to_finish = {.deadline_ms = clock_now_ms() + ENDING_FINISHES_MS};
    struct error gone;

    if (outcome->ending != ENDING_SIGNALED || outcome->exit_code.value != 128 + SIGKILL)
        return;
    while (!container_is_ending(visit))
        if (!backoff_wait(&to_begin))
            return;
    while (store_reload(container, &gone) && !container->record.outcome && backoff_wait(&to_finish))
        continue;

    const struct outcome *containers = container->record.outcome;
    outcome->key = containers ? containers->key : NULL;
    outcome->ending = outcome->key ? containers->ending : ENDING_KILLED;
    outcome->reason = outcome->key ? containers->reason : "its container ended";
}

/* Until the process is reaped, its container's init cannot finish dying. So a reader that has stopped
 * reading is not waited for where the reaping is the engine's. */
static void see_out(void *context)
{
    struct visit *visit = context;

    visit->warden.container = visit->exec_target.init;
    if (visit->sandbox.pidfd >= 0)
        warden_watch(&visit->warden, -1);

    struct background background = background_await(&visit->warden);
    struct outcome outcome =
        warden_conclude(&visit->warden, (struct circumstances){.failure = visit->failure});
    if (!visit->options->io.detach)
        warden_reap(&visit->warden);
    adopt_containers_ending(visit, &outcome);
    if (visit->failure)
        outcome.exit_code = SOME(255);
    open_exec_end(&visit->container, &visit->provenance, &outcome);
    visit->warden.relay.gives_up = visit->options->io.detach;
    warden_finish(&visit->warden, &visit->provenance, &outcome);
    background_keep_reading(&background, &visit->warden, &visit->provenance);
    visit->exit_status = outcome_status(&outcome);
}

static void abandon(void *context)
{
    struct visit *visit = context;

    visit->failure = "it could not be started";

    /* It is our child and is not reaped, and there may be no pidfd for it. */
    if (visit->sandbox.pid > 0)
        kill(visit->sandbox.pid, SIGKILL);
    see_out(visit);
    warden_reap(&visit->warden);
}

bool container_exec(const struct runtime *runtime, const struct exec_options *options, int *exit_status,
                    struct error *err)
{
    OWNED_ARENA arena = {0};
    CLEANUP(visit_close)
    struct visit visit = {
        .options = options,
        .container = CONTAINER(&arena, runtime_root(&arena, runtime), options->id),
        .exec_target.init = -1,
        .sandbox = NO_CHILD,
    };

    visit.warden = NEW_WARDEN(&arena, &visit.verdict.plan.sandbox, &visit.no_cgroup, &visit.sandbox);
    if (!find_container(&visit, err) || !judge(&visit, err))
        return false;
    if (options->io.detach)
        return detach(&(struct detached_work){&visit, &visit.warden.relay, set_up, abandon, see_out}, err);
    if (!set_up(&visit, err)) {
        abandon(&visit);
        return false;
    }
    see_out(&visit);
    *exit_status = visit.exit_status;
    return true;
}
