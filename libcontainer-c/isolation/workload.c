/* The last steps before a process executes the workload's program. They are the same for init and for an
 * exec. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "hooks/hooks.h"
#include "libcontainer-c/isolation/exec_failure.h"
#include "libcontainer-c/isolation/share.h"
#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/linux/passwd.h"
#include "libcontainer-c/linux/terminal.h"
#include "libcontainer-c/protocol/command.h"
#include "libcontainer-c/protocol/messages.h"
#include "libcontainer-c/protocol/report.h"
#include "spec/capabilities.h"

#include <linux/capability.h>

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The process waits until the warden has recorded its pid, so that a crash cannot leave a process that nobody
 * knows of. */
bool workload_await_turn(struct setup *setup, struct error *err)
{
    struct message message;

    if (!message_await(setup->channel, MESSAGE_MOUNT, &message, err))
        return false;
    setup->state.pid = (int64_t)message.number;
    return setsid() >= 0 || fail_errno(err, "setsid");
}

bool workload_make_terminal(struct setup *setup, struct error *err)
{
    const struct process_config *process = setup->process;

    if (!process->terminal)
        return true;

    OWNED_FD master = terminal_create(setup->root, process->console_size, err);
    setup->terminal = master < 0 ? -1 : terminal_open_peer(master, err);
    if (setup->terminal < 0)
        return false;
    if (fchown(setup->terminal, process->user.uid, (gid_t)-1) < 0)
        return fail_errno(err, "hand the terminal to user %u", process->user.uid);
    return message_send(setup->channel, &(struct message){.kind = MESSAGE_TERMINAL}, master, err);
}

/* The warden must run hooks and move network interfaces before init goes on, and must seal the network before
 * a guest kernel boots. If there is none of that to do, waiting for the warden would only cost two
 * wake-ups. */
bool pauses_when_mounted(const struct sandbox_plan *plan)
{
    const struct hooks *hooks = &plan->config.hooks;

    return plan_runs_on(plan) != BACKEND_NATIVE || plan->config.net_devices.count > 0 ||
           hooks->at[HOOK_PRESTART].count > 0 || hooks->at[HOOK_CREATE_RUNTIME].count > 0 ||
           hooks->at[HOOK_CREATE_CONTAINER].count > 0;
}

bool workload_await_confinement(const struct setup *setup, struct error *err)
{
    struct message message;

    return supplies_send_writable_mounts(setup, err) && message_say(setup->channel, MESSAGE_MOUNTED, err) &&
           (!pauses_when_mounted(setup->plan) ||
            message_await(setup->channel, MESSAGE_CONFINE, &message, err));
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

void workload_supply_home(const struct setup *setup, string_list *env)
{
    if (!text_is_empty(environment_find(*env, "HOME")))
        return;

    const char *home = passwd_home(setup->arena, setup->root, "/etc/passwd", setup->process->user.uid);
    LIST_PUSH(setup->arena, *env, arena_format(setup->arena, "HOME=%s", home ? home : "/"));
}

static bool load_bundle_filter(const struct setup *setup, struct error *err)
{
    struct message message = {.kind = MESSAGE_LISTENER};
    int listener = -1;

    if (!filter_load(&setup->bundle_filter, &listener, err))
        return false;

    /* The warden copies the listener out of this process. Sending it could deadlock, because the filter may
     * make sendmsg wait for the seccomp agent, which does not have the listener yet. */
    message.number = (uint64_t)listener;
    return listener < 0 || (message_send(setup->channel, &message, -1, err) &&
                            message_await(setup->channel, MESSAGE_LISTENER_TAKEN, &message, err) &&
                            (close(listener) == 0 || fail_errno(err, "close the seccomp listener")));
}

enum filter_moment { BEFORE_CREDENTIALS, BEFORE_START, BEFORE_EXEC };

/* The bundle's filter is loaded as late as possible, so that it need not allow any call of runcage's except
 * execve. Two cases force an earlier moment: without noNewPrivileges only a process that still has its
 * capabilities may load a filter, and a seccomp agent must get its listener during `create`. */
static bool load_bundle_filter_if_due(const struct setup *setup, enum filter_moment now, struct error *err)
{
    const bool notifies = setup->config->seccomp && seccomp_profile_notifies(setup->config->seccomp);
    const enum filter_moment due = !setup->process->no_new_privileges ? BEFORE_CREDENTIALS
                                   : notifies                         ? BEFORE_START
                                                                      : BEFORE_EXEC;

    return now != due || load_bundle_filter(setup, err);
}

/* The reaper keeps CAP_KILL and CAP_SYS_PTRACE, so that it can still reach a command that has become another
 * user. Under `sudo`, the filters that are yet to be loaded take CAP_SYS_ADMIN. None of these is added to the
 * bounding set, so the command loses them at execve. */
static bool assume_credentials(const struct setup *setup, struct error *err)
{
    const uint64_t reapers = setup->plan->has_reaper ? CAPABILITY(CAP_KILL) | CAPABILITY(CAP_SYS_PTRACE) : 0;
    struct process_config process = *setup->process;
    const uint64_t loaders =
        setup->plan->filtered && !process.no_new_privileges ? CAPABILITY(CAP_SYS_ADMIN) : 0;

    process.capabilities.permitted |= reapers | loaders;
    process.capabilities.effective |= reapers | loaders;
    return credentials_assume(&process, err);
}

static bool fail_to_enter(const struct setup *setup, struct error *err)
{
    if (!setup->is_requested)
        return fail_errno(err, "chdir to cwd (\"%s\") set in config.json failed", setup->process->cwd);
    fail_errno(err, "the working directory \"%s\" cannot be entered", setup->process->cwd);
    err->code = errno_is_trouble(err->code) ? err->code : ERROR_NO_DIRECTORY;
    return false;
}

/* A config's working directory is tried as root first, since the user may lack permission, and then as the
 * user, since NFS may refuse root. A request's is only ever entered as the user. The host's descriptors are
 * closed by now, so a path through /proc/self/fd cannot lead out of the container. */
static bool become_user_in_cwd(const struct setup *setup, struct error *err)
{
    const struct process_config *process = setup->process;
    const bool entered = !setup->is_requested && chdir(process->cwd) == 0;
    char seen[PATH_MAX];

    umask(process->user.umask.set ? (mode_t)process->user.umask.value : 022);
    if (!load_bundle_filter_if_due(setup, BEFORE_CREDENTIALS, err) || !assume_credentials(setup, err))
        return false;
    if (!entered && chdir(process->cwd) < 0)
        return fail_to_enter(setup, err);
    if (syscall(SYS_getcwd, seen, sizeof seen) > 0 && seen[0] != '/')
        return fail(err, "the working folder is outside the container's root");
    return true;
}

static void leave_on_signal(int signal)
{
    _exit(128 + signal);
}

/* The kernel drops a signal for which the init of a pid namespace has no handler. Without these handlers, a
 * created container would ignore `kill`. */
static void answer_signals_while_waiting(const struct setup *setup)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    (setup->has_default_actions ? signals_unblock : signals_reset)();
    FOR_EACH_IN_ARRAY (signal, fatal)
        sigaction(*signal, &(struct sigaction){.sa_handler = leave_on_signal}, NULL);
}

/* This must follow the change of user, which clears the parent-death signal. If the warden has died already,
 * the next message to it fails. */
static bool tie_to_warden(const struct setup *setup, struct error *err)
{
    return !setup->plan->enforced || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 ||
           fail_errno(err, "tie the process to its warden");
}

static bool find_program(struct setup *setup, struct digest *code, struct error *err)
{
    const struct process_config *process = setup->process;

    if (setup->plan->idle || setup->is_operation || process->args.count == 0)
        return true;
    setup->program = program_find(setup->arena, process->args.items[0], setup->env, err);
    if (setup->program)
        *code = program_hash_code(setup->program, process->args, process->cwd, setup->open_script);
    return setup->program != NULL;
}

static bool load_own_filters(const struct setup *setup, struct error *err)
{
    int no_listener = -1;

    FOR_EACH_IN_ARRAY (filter, setup->own_filters)
        if (!filter_load(filter, &no_listener, err))
            return false;
    return true;
}

/* A pooled sandbox has no command yet, and waits here for one. The command's rlimits are applied last, since
 * a low limit could keep its code from being hashed. */
static bool take_command_if_vacant(struct setup *setup, struct error *err)
{
    struct process_config *process = setup->process;
    struct message message;
    struct bytes packed;
    OWNED_FD file = -1;

    if (process->args.count > 0 || setup->plan->lasting)
        return true;
    if (!message_receive(setup->channel, &message, &file, err) ||
        !message_require(&message, MESSAGE_COMMAND, err) ||
        !file_read_fd(setup->arena, file, "the command", SIZE_MAX / 16, &packed, err) ||
        !command_unpack(setup->arena, packed, process, err) || !share_change(setup, message.share, err))
        return false;
    setup->env = environment_without_repeats(setup->arena, process->env);
    message = (struct message){.kind = MESSAGE_CONFINED};
    return find_program(setup, &message.code, err) && command_lower_limits(process, err) &&
           message_send(setup->channel, &message, -1, err);
}

/* A lasting sandbox's init executes nothing and connects to nothing. It stays out of Landlock, which would
 * keep it from writing the answers of share_calls.c into the processes of the spawner's domain. */
static bool block_host_sockets(const struct setup *setup, struct error *err)
{
    return (setup->plan->lasting && !setup->launch->exec_target) || host_sockets_block(setup, err);
}

bool workload_confine(struct setup *setup, struct error *err)
{
    const struct request *request = &setup->launch->request;
    struct message confined = {.kind = MESSAGE_CONFINED,
                               .number = setup->is_requested ? (uint64_t)getpid() : 0};

    string_list env = plan_environment(setup->arena, setup->launch->plan, setup->launch->execution);
    workload_supply_home(setup, &env);
    setup->env = environment_without_repeats(setup->arena, env);
    answer_signals_while_waiting(setup);
    return block_host_sockets(setup, err) && split_root_restrict_writes(setup, err) &&
           (request->no_new_keyring || keyring_leave_session(err)) && take_terminal(setup->terminal, err) &&
           fd_close_from(STDERR_FILENO + 1 + (int)(request->listen_fds + request->preserved_fds),
                         setup->channel, err) &&
           fd_limit_restore(err) && become_user_in_cwd(setup, err) && tie_to_warden(setup, err) &&
           find_program(setup, &confined.code, err) && load_own_filters(setup, err) &&
           load_bundle_filter_if_due(setup, BEFORE_START, err) &&
           message_send(setup->channel, &confined, -1, err) && take_command_if_vacant(setup, err) &&
           message_await(setup->channel, MESSAGE_START, &confined, err);
}

bool workload_load_last_filter(const struct setup *setup, struct error *err)
{
    return load_bundle_filter_if_due(setup, BEFORE_EXEC, err);
}

static bool confine_start_hook(const void *setup, struct error *err)
{
    return workload_load_last_filter(setup, err);
}

/* If init has not loaded the bundle's seccomp filter yet, each hook loads the filter for itself. */
bool workload_run_start_hooks(struct setup *setup, struct error *err)
{
    if (setup->config->hooks.at[HOOK_START_CONTAINER].count == 0)
        return true;
    setup->state.status = STATUS_CREATED;
    setup->state.pid = getpid();
    return hooks_run_inside(&setup->config->hooks, HOOK_START_CONTAINER, &setup->state,
                            strings_vector(setup->arena, setup->env),
                            &(struct hook_entry){-1, confine_start_hook, setup}, err);
}

static void exit_successfully(int signal)
{
    (void)signal;
    _exit(0);
}

/* Replaces a pod's pause program: it keeps the namespaces alive and lets orphans be reaped. A pause container
 * that is asked to stop has done its job, so it exits with 0 where init's handlers would give 128 + signal.
 */
static _Noreturn void idle(void)
{
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = exit_successfully}, NULL);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = exit_successfully}, NULL);
    for (;;)
        pause();
}

void workload_execute(struct setup *setup)
{
    char *const *args = strings_vector(setup->arena, setup->process->args);
    char *const *env = strings_vector(setup->arena, setup->env);
    struct message failure = {.kind = MESSAGE_EXEC_FAILED};
    struct error err;

    if (setup->program)
        exec_warn_of_line_end(setup->program);
    if (!workload_load_last_filter(setup, &err))
        message_fail(setup->channel, &err);
    if (!setup->program) {
        fd_close(&setup->channel);
        idle();
    }
    execve(setup->program, args, env);
    exec_explain_failure(setup->program, &failure.error);
    dprintf(STDERR_FILENO, "%s\n", failure.error.message);
    _exit(message_send(setup->channel, &failure, -1, &err) ? 255 : 1);
}
