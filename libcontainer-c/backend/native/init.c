/* The container's init, from its birth in the new namespaces until it becomes the workload. */
#include "libcontainer-c/backend/native/setup.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "hooks/hooks.h"
#include "libcontainer-c/backend/native/messages.h"
#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/passwd.h"
#include "libcontainer-c/linux/procfs.h"
#include "libcontainer-c/linux/rootfs.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct workload {
    string_list env;
    const char *program;
};

/* Init does nothing until the warden has written down its pid. */
static bool await_turn(struct setup *setup, struct error *err)
{
    struct message message;

    if (!message_await(setup->channel, MESSAGE_MOUNT, &message, err))
        return false;
    setup->state.pid = message.pid;
    return setsid() >= 0 || fail_errno(err, "setsid");
}

static bool enter_cgroup(const struct setup *setup, struct error *err)
{
    const int joined = setup->launch->handles->namespaces[NS_CGROUP];

    if (!cgroup_enter(&setup->door, err))
        return false;
    if (joined >= 0)
        return namespace_join(joined, NS_CGROUP, err);
    return !config_makes_namespace(setup->config, NS_CGROUP) || namespace_make(NS_CGROUP, err);
}

static bool make_working_folder(const struct setup *setup, struct error *err)
{
    OWNED_FD folder = rootfs_make(setup->root, setup->config->process->cwd, NODE_FOLDER, err);

    return folder >= 0 || fail_within(err, "process.cwd");
}

static bool build_file_system(struct setup *setup, struct error *err)
{
    return await_turn(setup, err) && enter_cgroup(setup, err) &&
           (!config_namespace(setup->config, NS_USER) || credentials_become_root(err)) &&
           root_attach(setup, err) && layered_root_open_scratch_places(setup, err) &&
           mounts_attach(setup, err) && devices_create(setup, err) && devices_create_console(setup, err) &&
           make_working_folder(setup, err);
}

static bool run_create_hooks(const struct setup *setup, struct error *err)
{
    struct message message;

    return message_say(setup->channel, MESSAGE_MOUNTED, err) &&
           message_await(setup->channel, MESSAGE_CONFINE, &message, err) &&
           hooks_run(&setup->config->hooks, HOOK_CREATE_CONTAINER, &setup->state, environ, err);
}

static bool set_names(const struct config *config, struct error *err)
{
    if (!text_is_empty(config->hostname) && sethostname(config->hostname, strlen(config->hostname)) < 0)
        return fail_errno(err, "set the hostname");
    if (!text_is_empty(config->domainname) &&
        setdomainname(config->domainname, strlen(config->domainname)) < 0)
        return fail_errno(err, "set the domain name");
    return true;
}

/* After the hooks, because a sysctl may be about an interface that one of them adds. */
static bool set_through_procfs(const struct config *config, struct error *err)
{
    const char *apparmor = config->process->apparmor_profile;
    const bool confined = !text_is_empty(apparmor) && !text_equal(apparmor, "unconfined");

    if (config->sysctl.count == 0 && !confined)
        return true;

    OWNED_FD procfs = procfs_open_private(err);
    return procfs >= 0 && procfs_set_sysctls(procfs, config->sysctl, err) &&
           (!confined || procfs_set_apparmor(procfs, apparmor, err));
}

static bool take_terminal(int terminal, struct error *err)
{
    if (terminal < 0)
        return true;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(terminal, fd) < 0)
            return fail_errno(err, "attach the terminal");
    return ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0 || fail_errno(err, "take control of the terminal");
}

static void build_environment(const struct setup *setup, struct workload *workload)
{
    const string_list given = plan_environment(setup->arena, setup->plan, setup->launch->execution);
    const bool has_home = !text_is_empty(environment_find(given, "HOME"));

    FOR_EACH (entry, given)
        if (has_home || !text_starts_with(*entry, "HOME="))
            LIST_PUSH(setup->arena, workload->env, *entry);
    if (!has_home) {
        const char *home =
            passwd_home(setup->arena, setup->root, "/etc/passwd", setup->config->process->user.uid);

        LIST_PUSH(setup->arena, workload->env, arena_format(setup->arena, "HOME=%s", home ? home : "/"));
    }
}

static bool leave_the_host(struct setup *setup, struct workload *workload, struct error *err)
{
    const struct request *request = &setup->launch->request;

    build_environment(setup, workload);
    return set_names(setup->config, err) && set_through_procfs(setup->config, err) &&
           host_sockets_plan(setup, err) && masks_apply(setup, err) && mounts_finish(setup, err) &&
           root_switch(setup, err) && host_sockets_shut(setup, err) &&
           (request->no_new_keyring || keyring_leave_session(err)) && take_terminal(setup->terminal, err) &&
           fd_close_from(STDERR_FILENO + 1 + (int)request->preserved_fds, setup->channel, err);
}

/* As root if need be, and as the user if root may not: the folder may be on NFS. Either way there is
 * no descriptor left for a path through /proc/self/fd to escape by. */
static bool become_user_in_cwd(const struct setup *setup, struct error *err)
{
    const struct process *process = setup->config->process;
    const bool entered = chdir(process->cwd) == 0;
    char seen[PATH_MAX];

    /* Without noNewPrivileges, only a process that still has its capabilities may load a filter. */
    if ((!process->no_new_privileges && !filter_load(&setup->bundle_filter, err)) ||
        !credentials_assume(process, err))
        return false;
    if (!entered && chdir(process->cwd) < 0)
        return fail_errno(err, "chdir to cwd (\"%s\") set in config.json failed", process->cwd);
    if (syscall(SYS_getcwd, seen, sizeof seen) > 0 && seen[0] != '/')
        return fail(err, "the working folder is outside the container's root");
    umask(process->user.umask.set ? (mode_t)process->user.umask.value : 022);
    return true;
}

static void leave_on_signal(int signal)
{
    _exit(128 + signal);
}

/* The kernel drops a signal that the init of a pid namespace has no handler for. */
static void answer_signals_while_waiting(void)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    signals_reset();
    FOR_EACH_IN_ARRAY (signal, fatal)
        sigaction(*signal, &(struct sigaction){.sa_handler = leave_on_signal}, NULL);
}

static bool confine(const struct setup *setup, struct workload *workload, struct error *err)
{
    const struct process *process = setup->config->process;
    struct message confined = {.kind = MESSAGE_CONFINED};

    answer_signals_while_waiting();
    if (!become_user_in_cwd(setup, err))
        return false;

    /* After the change of user, which clears it. If the warden is dead already, the send below fails. */
    if (setup->plan->enforced && prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return fail_errno(err, "tie the container to its warden");
    if (!setup->plan->idle) {
        workload->program = program_find(setup->arena, process->args.items[0], workload->env, err);
        if (!workload->program)
            return false;
        confined.code = program_hash_code(workload->program, process->args, process->cwd);
    }
    FOR_EACH_IN_ARRAY (filter, setup->own_filters)
        if (!filter_load(filter, err))
            return false;
    return message_send(setup->channel, &confined, -1, err);
}

static bool await_start(struct setup *setup, char *const *env, struct error *err)
{
    struct message message;

    if (!message_await(setup->channel, MESSAGE_START, &message, err))
        return false;
    setup->state.status = STATUS_CREATED;
    setup->state.pid = getpid();

    /* The bundle's filter comes last, so that it need allow nothing of ours but execve. */
    return hooks_run(&setup->config->hooks, HOOK_START_CONTAINER, &setup->state, env, err) &&
           (!setup->config->process->no_new_privileges || filter_load(&setup->bundle_filter, err));
}

void init_main(struct setup *setup)
{
    struct workload workload = {0};
    struct message failure = {.kind = MESSAGE_EXEC_FAILED};
    struct error err;

    if (!build_file_system(setup, &err) || !run_create_hooks(setup, &err) ||
        !leave_the_host(setup, &workload, &err) || !confine(setup, &workload, &err))
        message_fail(setup->channel, &err);

    char *const *args = strings_vector(setup->arena, setup->config->process->args);
    char *const *env = strings_vector(setup->arena, workload.env);
    if (!await_start(setup, env, &err))
        message_fail(setup->channel, &err);
    if (!workload.program) {
        fd_close(&setup->channel);
        idle_main();
    }
    execve(workload.program, args, env);
    fail_errno(&failure.error, "exec %s", workload.program);
    dprintf(STDERR_FILENO, "%s\n", failure.error.message);
    _exit(message_send(setup->channel, &failure, -1, &err) ? 255 : 1);
}
