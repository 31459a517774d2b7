/* A sandbox of any back end, as the warden's process sees it. */
#include "libcontainer-c/backend/backend.h"
#include "libcontainer-c/backend/native/native.h"

#include "base/fd.h"
#include "base/unix_message.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/linux/unix_socket.h"
#include "libcontainer-c/protocol/command.h"
#include "libcontainer-c/protocol/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

const struct backend_kind *backend_named(enum backend name)
{
    static const struct backend_kind *const kinds[] = {
        [BACKEND_NATIVE] = &native_backend,
        [BACKEND_GVISOR] = &gvisor_backend,
        [BACKEND_MICROVM] = &microvm_backend,
    };

    return kinds[name];
}

/* If the entry process is killed just after its fork, the child keeps the channel open and says nothing. */
static bool await_entry(const struct backend_child *child, struct error *err)
{
    OWNED_FD entry = pidfd_for(child->entry);
    struct pollfd events[] = {{child->channel, POLLIN, 0}, {entry, POLLIN, 0}};

    if (entry < 0 || TEMP_FAILURE_RETRY(poll(events, COUNT_OF(events), -1)) < 0)
        return fail_errno(err, "wait for the container's process");
    return events[0].revents || poll(events, 1, 0) > 0 ||
           fail(err, "the process that enters the container was killed");
}

static bool hear_of_birth(struct backend_child *child, struct error *err)
{
    struct message message;

    if (!await_entry(child, err) || !message_receive(child->channel, &message, &child->network, err) ||
        !message_require(&message, MESSAGE_SPAWNED, err))
        return false;

    /* It is our child and is not reaped, so its pid cannot have been reused. */
    child->pid = (pid_t)message.number;
    child->pidfd = pidfd_for(child->pid);
    return child->pidfd >= 0 || fail_errno(err, "open a pidfd for the container's process");
}

static void reap_entry(struct backend_child *child)
{
    (void)TEMP_FAILURE_RETRY(waitpid(child->entry, NULL, 0));
    child->entry = 0;
}

/* A child whose pid we never heard ends when the channel does, and is in the cgroup until then. */
static void dismiss_unannounced(const struct backend_child *child)
{
    enum { DYING_MS = 5000 };

    if (child->pid == 0 && shutdown(child->channel, SHUT_WR) == 0)
        (void)poll(&(struct pollfd){.fd = child->channel}, 1, DYING_MS);
}

bool backend_spawn(const struct launch *launch, struct backend_child *child, struct error *err)
{
    OWNED_ARENA scratch = {0};
    struct setup setup = setup_for(&scratch, launch);
    const struct backend_kind *backend = backend_named(plan_runs_on(setup.plan));

    /* If a caller had left it ignored, our children's statuses would be thrown away. A child that has died
     * is to be an error, and not the end of us. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    if (!unix_pair(SOCK_SEQPACKET, &child->channel, &setup.channel, err))
        return false;

    child->entry = fork();
    if (child->entry == 0) {
        fd_close(&child->channel);
        entry_main(&setup, launch->exec_target ? backend->exec_main : backend->init_main);
    }
    fd_close(&setup.channel);
    if (child->entry < 0)
        return fail_errno(err, "fork");
    if (hear_of_birth(child, err))
        return true;
    kill(child->entry, SIGKILL);
    reap_entry(child);

    dismiss_unannounced(child);
    return false;
}

bool backend_begin_mounts(struct backend_child *child, struct error *err)
{
    const struct message message = {.kind = MESSAGE_MOUNT, .number = (uint64_t)child->pid};
    const bool sent = message_send(child->channel, &message, -1, err);

    /* Only now, so that init need not wait while the kernel takes that process apart. */
    reap_entry(child);
    return sent;
}

bool backend_mount(struct arena *arena, struct backend_child *child, struct error *err)
{
    struct message message;

    if (child->entry > 0 && !backend_begin_mounts(child, err))
        return false;
    for (;;) {
        OWNED_FD fd = -1;

        if (!message_receive(child->channel, &message, &fd, err))
            return false;
        if (message.kind == MESSAGE_TMPFS && fd >= 0)
            LIST_PUSH(arena, child->tmpfs, fd_take(&fd));
        else if (message.kind == MESSAGE_WRITABLE_MOUNT && fd >= 0)
            LIST_PUSH(arena, child->writable_mounts, fd_take(&fd));
        else if (message.kind == MESSAGE_TERMINAL && fd >= 0 && child->terminal < 0)
            child->terminal = fd_take(&fd);
        else
            return message_require(&message, MESSAGE_MOUNTED, err);
    }
}

static bool serve_agent(const struct launch *launch, const struct backend_child *child, int listener_there,
                        struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct seccomp_profile *profile = launch->plan->sandbox.config.seccomp;
    OWNED_FD listener = profile ? pidfd_copy_descriptor(child->pidfd, listener_there) : -1;
    struct state state = launch->state;

    if (listener < 0)
        return fail_errno(err, "take the seccomp listener");
    if (!launch->exec_target)
        state.pid = child->pid;

    const struct bytes text = state_for_seccomp_agent(&arena, &state, child->pid, profile->listener_metadata);
    return (unix_deliver(profile->listener_path, text.data, text.length - 1, listener, err) ||
            fail_within(err, "failed to connect with seccomp agent")) &&
           message_say(child->channel, MESSAGE_LISTENER_TAKEN, err);
}

bool backend_confine(struct arena *arena, const struct launch *launch, struct backend_child *child,
                     struct error *err)
{
    struct message message;

    if (pauses_when_mounted(&launch->plan->sandbox) && !message_say(child->channel, MESSAGE_CONFINE, err))
        return false;
    for (OWNED_FD fd = -1; message_receive(child->channel, &message, &fd, err); fd_close(&fd)) {
        if (message.kind == MESSAGE_EXIT_REPORT && child->exit_report < 0) {
            child->exit_report = fd_take(&fd);
        } else if (message.kind == MESSAGE_OPEN_MOUNT) {
            LIST_PUSH(arena, child->sockets.open_mounts, message.number);
        } else if (message.kind == MESSAGE_SOCKETS_SHUT) {
            child->sockets.shut = true;
        } else if (message.kind != MESSAGE_LISTENER) {
            child->code = message.kind == MESSAGE_CONFINED ? message.code : child->code;
            return message_require(&message, MESSAGE_CONFINED, err);
        } else if (!serve_agent(launch, child, (int)message.number, err)) {
            return false;
        }
    }
    return false;
}

bool backend_command(const struct launch *launch, struct backend_child *child, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct process_config process = command_of_plan(&arena, launch->plan, launch->execution);
    OWNED_FD packed = file_in_memory("command", command_pack(&arena, &process), err);
    struct message message = {.kind = MESSAGE_COMMAND, .share = plan_share(launch->plan)};

    if (packed < 0 || !message_send(child->channel, &message, packed, err) ||
        !message_await(child->channel, MESSAGE_CONFINED, &message, err))
        return false;
    child->code = message.code;
    return true;
}

/* Without an engine's layer, the places are in the upper directory of the scratch tmpfs, which is the first
 * tmpfs that init reports. */
int backend_open_scratch(const struct backend_child *child, const struct sandbox_plan *plan,
                         const char *own_layer, const char *place)
{
    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    OWNED_ARENA arena = {0};

    if (own_layer)
        return open(arena_format(&arena, "%s/upper%s", own_layer, place), flags);
    if (plan->writes_to_layer)
        return open(arena_format(&arena, "%s%s", plan->layer_path, place), flags);
    return child->tmpfs.count == 0
               ? -1
               : openat(child->tmpfs.items[0], arena_format(&arena, "upper%s", place), flags);
}

bool backend_start(struct backend_child *child, struct error *err)
{
    return message_say(child->channel, MESSAGE_START, err);
}

/* A successful exec closes the channel, unless there is a reaper to hold it. */
enum start_result backend_start_result(struct backend_child *child, struct error *err)
{
    OWNED_FD channel = fd_take(&child->channel);
    struct message message;

    if (!message_receive(channel, &message, NULL, err))
        return START_FAILED;
    if (message.kind == MESSAGE_STARTED)
        child->exit_report = fd_take(&channel);
    if (message.kind == MESSAGE_NONE || message.kind == MESSAGE_STARTED)
        return START_DONE;
    return message_require(&message, MESSAGE_EXEC_FAILED, err) ? START_EXEC_FAILED : START_FAILED;
}

bool backend_exit_report(struct backend_child *child, struct exit_report *report, struct error *err)
{
    OWNED_FD line = fd_take(&child->exit_report);
    struct message message;

    *report = (struct exit_report){0};
    while (line >= 0 && poll(&(struct pollfd){line, POLLIN, 0}, 1, 0) > 0) {
        if (!message_receive(line, &message, NULL, err))
            return false;
        if (message.kind == MESSAGE_OUT_OF_MEMORY) {
            report->caps_hit |= 1U << LIMIT_MEMORY;
            report->memory_limit = message.number;
        } else if (message.kind == MESSAGE_JOBS_KILLED) {
            report->jobs_killed = true;
        } else if (message.kind == MESSAGE_OUT_OF_PIDS) {
            report->caps_hit |= 1U << LIMIT_PIDS;
        } else {
            report->signal = message.kind == MESSAGE_SIGNALED ? (int)message.number : 0;
            break;
        }
    }
    return true;
}
