/* The entry process: from the host's privilege into the container's namespaces. */
#include "libcontainer-c/backend/native/setup.h"

#include "base/fd.h"
#include "libcontainer-c/backend/native/messages.h"
#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/network.h"
#include "libcontainer-c/linux/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* The user and mount namespaces have steps of their own. Init enters the cgroup namespace, once it is
 * in the cgroup that is to be that namespace's root. */
static const enum namespace_type plain_namespaces[] = {NS_IPC, NS_UTS, NS_NETWORK, NS_PID, NS_TIME};

static bool set_oom_score(const struct setup *setup, struct error *err)
{
    const struct maybe score = setup->config->process->oom_score_adj;

    return !score.set || file_set(AT_FDCWD, "/proc/self/oom_score_adj",
                                  arena_format(setup->arena, "%" PRId64, score.value), err);
}

/* A workload reopens its pipes as /dev/stdout, which only their owner may. */
static bool take_stdio(const struct setup *setup, struct error *err)
{
    uint32_t owner = setup->config->process->user.uid;
    const bool known =
        !config_namespace(setup->config, NS_USER) || id_on_host(setup->config->uid_mappings, owner, &owner);

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat status;

        if ((setup->launch->stdio[fd] >= 0 && dup2(setup->launch->stdio[fd], fd) < 0) ||
            fstat(fd, &status) < 0)
            return fail_errno(err, "set up descriptor %d", fd);
        if (known && S_ISFIFO(status.st_mode) && status.st_uid != owner && fchown(fd, owner, (gid_t)-1) < 0)
            return fail_errno(err, "hand descriptor %d to user %u", fd, owner);
    }
    return true;
}

/* Before the user namespace, in which we could neither join nor seal one of the host's making. */
static bool join_namespaces(const struct setup *setup, struct error *err)
{
    const int *joined = setup->launch->handles->namespaces;

    FOR_EACH_IN_ARRAY (type, plain_namespaces)
        if (joined[*type] >= 0 && !namespace_join(joined[*type], *type, err))
            return false;
    return joined[NS_NETWORK] < 0 || !setup->plan->sealed || seal_apply(setup->launch->execution, err);
}

static bool enter_user_namespace(const struct setup *setup, struct error *err)
{
    const int joined = setup->launch->handles->namespaces[NS_USER];
    struct message message;

    if (!config_namespace(setup->config, NS_USER))
        return true;

    const bool entered = joined >= 0
                             ? namespace_join(joined, NS_USER, err)
                             : namespace_make(NS_USER, err) &&
                                   message_say(setup->channel, MESSAGE_NEEDS_ID_MAPS, err) &&
                                   message_await(setup->channel, MESSAGE_ID_MAPS_WRITTEN, &message, err);

    /* Mounting takes a mount namespace that this user namespace owns. */
    return entered &&
           (!config_makes_namespace(setup->config, NS_MOUNT) || root_make_mount_namespace(setup, err));
}

static bool make_namespaces(const struct setup *setup, struct error *err)
{
    FOR_EACH_IN_ARRAY (type, plain_namespaces)
        if (config_makes_namespace(setup->config, *type) && !namespace_make(*type, err))
            return false;
    if (!config_makes_namespace(setup->config, NS_NETWORK))
        return true;

    /* Nothing can add an interface before the warden is told a pid, so the seal is there first. */
    return (!setup->plan->sealed || seal_apply(setup->launch->execution, err)) && loopback_bring_up(err);
}

static bool fork_init(struct setup *setup, struct error *err)
{
    const pid_t pid = fork_sibling(setup->door.birthplace);

    if (pid == 0)
        init_main(setup);
    if (pid < 0)
        return fail_errno(err, "start the container's init");
    return message_send(setup->channel, &(struct message){.kind = MESSAGE_SPAWNED, .pid = pid}, -1, err);
}

static bool enter(struct setup *setup, struct error *err)
{
    return set_oom_score(setup, err) && rlimits_make_room(setup->config->process, err) &&
           take_stdio(setup, err) &&
           cgroup_open_door(setup->arena, setup->launch->cgroup, &setup->door, err) &&
           mounts_clone_sources(setup, err) && cgroup_view_clone(setup, err) &&
           devices_clone_hosts(setup, err) && root_go_to_rootfs(setup, err) &&
           (!setup->plan->layered || layered_root_build(setup, err)) && join_namespaces(setup, err) &&
           enter_user_namespace(setup, err) && make_namespaces(setup, err) && fork_init(setup, err);
}

void entry_main(struct setup *setup)
{
    struct error err;

    /* What is made for the container gets the mode that is asked for. */
    umask(0);
    if (!enter(setup, &err))
        message_fail(setup->channel, &err);
    _exit(0);
}
