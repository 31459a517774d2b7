/* The native back end, as the warden's process sees it. */
#include "libcontainer-c/backend/native/setup.h"

#include "base/fd.h"
#include "libcontainer-c/backend/native/messages.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/process.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static bool prepare_filters(struct setup *setup, struct error *err)
{
    const char *cache = setup->launch->cache;
    struct seccomp_profile own[OWN_FILTERS];

    if (setup->plan->filtered) {
        own_filters(setup->arena, own);
        for (size_t i = 0; i < OWN_FILTERS; i++)
            if (!filter_prepare(setup->arena, &own[i], cache, &setup->own_filters[i], err))
                return false;
    }
    return !setup->config->seccomp ||
           filter_prepare(setup->arena, setup->config->seccomp, cache, &setup->bundle_filter, err);
}

static bool guide_entry(const struct config *config, pid_t entry, struct sandbox *sandbox, struct error *err)
{
    struct message message;

    if (config_makes_namespace(config, NS_USER) &&
        !(message_await(sandbox->channel, MESSAGE_NEEDS_ID_MAPS, &message, err) &&
          namespace_write_id_maps(entry, config, err) &&
          message_say(sandbox->channel, MESSAGE_ID_MAPS_WRITTEN, err)))
        return false;
    if (!message_await(sandbox->channel, MESSAGE_SPAWNED, &message, err))
        return false;

    /* Init is our child and is not reaped, so its pid cannot have been reused. */
    sandbox->pid = message.pid;
    sandbox->pidfd = pidfd_for(message.pid);
    return sandbox->pidfd >= 0 || fail_errno(err, "open a pidfd for the container's init");
}

bool backend_spawn(const struct launch *launch, struct sandbox *sandbox, struct error *err)
{
    OWNED_ARENA scratch = {0};
    struct setup setup = {
        .arena = &scratch,
        .launch = launch,
        .plan = launch->plan,
        .config = &launch->plan->config,
        .scratch = -1,
        .root = -1,
        .state = launch->state,
        .terminal = -1,
    };
    int ends[2];

    if (!prepare_filters(&setup, err))
        return false;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "socketpair");
    sandbox->channel = ends[0];
    setup.channel = ends[1];

    const pid_t entry = fork();
    if (entry == 0) {
        fd_close(&sandbox->channel);
        entry_main(&setup);
    }
    fd_close(&setup.channel);
    if (entry < 0)
        return fail_errno(err, "fork");

    const bool spawned = guide_entry(setup.config, entry, sandbox, err);
    if (!spawned)
        kill(entry, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(entry, NULL, 0));
    return spawned;
}

bool backend_mount(struct arena *arena, struct sandbox *sandbox, struct error *err)
{
    struct message message = {.kind = MESSAGE_MOUNT, .pid = sandbox->pid};

    if (!message_send(sandbox->channel, &message, -1, err))
        return false;
    for (;;) {
        OWNED_FD fd = -1;

        if (!message_receive(sandbox->channel, &message, &fd, err))
            return false;
        if (message.kind == MESSAGE_TMPFS && fd >= 0)
            LIST_PUSH(arena, sandbox->tmpfs, fd_take(&fd));
        else if (message.kind == MESSAGE_TERMINAL && fd >= 0 && sandbox->terminal < 0)
            sandbox->terminal = fd_take(&fd);
        else
            return message_require(&message, MESSAGE_MOUNTED, err);
    }
}

bool backend_confine(struct sandbox *sandbox, struct error *err)
{
    struct message message;

    if (!message_say(sandbox->channel, MESSAGE_CONFINE, err) ||
        !message_await(sandbox->channel, MESSAGE_CONFINED, &message, err))
        return false;
    sandbox->code = message.code;
    return true;
}

bool backend_start(struct sandbox *sandbox, struct error *err)
{
    return message_say(sandbox->channel, MESSAGE_START, err);
}

/* A successful exec closes the channel. */
enum start_result backend_start_result(struct sandbox *sandbox, struct error *err)
{
    OWNED_FD channel = fd_take(&sandbox->channel);
    struct message message;

    if (!message_receive(channel, &message, NULL, err))
        return START_FAILED;
    if (message.kind == MESSAGE_NONE)
        return START_DONE;
    return message_require(&message, MESSAGE_EXEC_FAILED, err) ? START_EXEC_FAILED : START_FAILED;
}
