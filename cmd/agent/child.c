#include "cmd/agent/child.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/agent/context/context.h"
#include "cmd/agent/operation_main.h"
#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/protocol/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

struct filter filter_of(struct bytes program)
{
    return program.length > 0 ? (struct filter){.program = program} : (struct filter){0};
}

bool template_apply_shared(struct process_spec *template, struct error *err)
{
    struct capabilities *capabilities = &template->config.process->capabilities;
    int no_listener = -1;

    if (!credentials_limit_bounding_set(capabilities->bounding, err))
        return false;
    capabilities->bounding = UINT64_MAX;
    FOR_EACH_IN_ARRAY (program, template->own_filters) {
        const struct filter filter = filter_of(*program);

        if (!filter_load(&filter, &no_listener, err))
            return false;
        *program = (struct bytes){0};
    }
    return true;
}

/* The environment is complete as it comes, and there is no keyring left to leave. */
void child_begin(struct child *child, struct arena *arena, const struct process_spec *spec, int channel,
                 int root, script_opener *open_script)
{
    child->plan = plan_from_config(&spec->config);
    child->launch = (struct launch){.plan = &child->plan, .request.no_new_keyring = true};
    child->setup = (struct setup){
        .arena = arena,
        .launch = &child->launch,
        .plan = &child->plan.sandbox,
        .config = &child->plan.sandbox.config,
        .process = &child->plan.process.config,
        .channel = channel,
        .own_filters = {filter_of(spec->own_filters[0]), filter_of(spec->own_filters[1])},
        .bundle_filter = filter_of(spec->bundle_filter),
        .root = root,
        .state = spec->state,
        .terminal = -1,
        .share = spec->share,
        .open_script = open_script,
        .has_default_actions = true,
    };
}

/* Of two variables of one name, the later one counts. */
static string_list compose_environment(const struct child *child, const struct run_request *request)
{
    struct arena *arena = child->setup.arena;
    string_list env = {0};

    LIST_PUSH(arena, env, arena_format(arena, "HOME=%s", child->login.home));
    LIST_PUSH(arena, env, arena_format(arena, "USER=%s", child->login.name));
    LIST_PUSH(arena, env, arena_format(arena, "LOGNAME=%s", child->login.name));
    if (request->terminal)
        LIST_PUSH(arena, env, "TERM=xterm");
    LIST_PUSH_ALL(arena, env, child->setup.process->env);
    LIST_PUSH_ALL(arena, env, request->env);
    return env;
}

static const char *resolve_directory(struct arena *arena, const char *home, const char *cwd)
{
    if (!cwd || text_equal(cwd, "~"))
        return home;
    return text_starts_with(cwd, "~/") ? arena_format(arena, "%s%s", home, cwd + 1)
                                       : path_resolve(arena, home, cwd);
}

/* Only the soft limit is lowered, so that it can be lifted again without privilege. It comes last in the
 * list, where it overrides the plan's. */
static void lower_file_size(struct arena *arena, struct process_config *process, uint64_t most)
{
    struct rlimit now = {RLIM_INFINITY, RLIM_INFINITY};

    (void)getrlimit(RLIMIT_FSIZE, &now);
    FOR_EACH (limit, process->rlimits)
        if (limit->resource == RLIMIT_FSIZE)
            now = (struct rlimit){.rlim_cur = limit->soft, .rlim_max = limit->hard};
    LIST_PUSH(arena, process->rlimits,
              (struct process_limit){RLIMIT_FSIZE, .hard = now.rlim_max, .soft = MIN(most, now.rlim_cur)});
}

bool child_take_request(struct child *child, const struct run_request *request, struct error *err)
{
    struct setup *setup = &child->setup;
    struct process_config *process = setup->process;
    const struct maybe score = process->oom_score_adj;

    if (score.set && !file_set(AT_FDCWD, "/proc/self/oom_score_adj",
                               arena_format(setup->arena, "%" PRId64, score.value), err))
        return false;
    if (!user_find(setup, request->user, &child->login, err))
        return false;
    setup->is_requested = true;
    setup->is_operation = request->is_operation;
    child->is_context = request->is_context;
    child->login.user.umask = process->user.umask;
    if (!request->is_operation)
        process->user = child->login.user;
    if (process->user.uid != 0)
        process->capabilities = (struct capabilities){.bounding = process->capabilities.bounding};
    process->args = request->args;
    process->env = compose_environment(child, request);
    child->directory = resolve_directory(setup->arena, child->login.home, request->cwd);
    process->cwd = request->is_operation ? "/" : child->directory;
    process->terminal = request->terminal;
    process->console_size = (struct console_size){.height = request->rows, .width = request->columns};
    if (request->max_file_bytes.set)
        lower_file_size(setup->arena, process, (uint64_t)request->max_file_bytes.value);
    return true;
}

bool child_take_stdio(const int stdio[3], int terminal, struct error *err)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(terminal >= 0 ? terminal : stdio[fd], fd) < 0)
            return fail_errno(err, "set up descriptor %d", fd);
    return true;
}

bool child_lead_group(bool leads_session, struct error *err)
{
    return (leads_session ? setsid() : setpgid(0, 0)) >= 0 || fail_errno(err, "start a process group");
}

/* An operation stays non-dumpable, since it never executes a program. The end of the channel tells the agent
 * that it has started. */
static _Noreturn void operate(struct child *child)
{
    const struct login *login = &child->login;
    struct setup *setup = &child->setup;
    struct error err;

    if (!workload_load_last_filter(setup, &err))
        message_fail(setup->channel, &err);
    fd_close(&setup->channel);
    _exit(operation_main(
        setup->arena, setup->process->args,
        &(struct operation_user){login->user.uid, login->user.gid, login->home, child->directory}));
}

void child_run_request(struct child *child)
{
    struct setup *setup = &child->setup;
    struct error err;

    if (workload_confine(setup, &err) && (!child->is_context || context_fork_kernel(setup, &err))) {
        if (setup->is_operation)
            operate(child);
        workload_execute(setup);
    }

    /* A sandbox that was made without root maps only one ID, and the kernel calls any other invalid. */
    if (err.code == EINVAL && (setup->process->user.uid != 0 || setup->process->user.gid != 0))
        err.code = ERROR_NO_USER;
    message_fail(setup->channel, &err);
}
