/* The entry process: from the host's privilege into the container's namespaces. */
#include "libcontainer-c/backend/native/native.h"

#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/linux/user_namespace.h"
#include "libcontainer-c/protocol/messages.h"
#include "libcontainer-c/storage/layers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The user and mount namespaces have steps of their own. Init enters the cgroup namespace, once it is
 * in the cgroup that is to be that namespace's root, and makes the IPC namespace, once it is the user
 * who is to own its message queues. */
static const enum namespace_type plain_namespaces[] = {NS_IPC, NS_UTS, NS_NETWORK, NS_PID, NS_TIME};

/* First, while the host's cache is within reach. */
bool entry_prepare_filters(struct setup *setup, struct error *err)
{
    const char *cache = setup->launch->cache;
    struct seccomp_profile own[OWN_FILTERS];

    if (setup->launch->bundle_filter) {
        for (size_t i = 0; i < OWN_FILTERS; i++)
            setup->own_filters[i] = setup->launch->own_filters[i];
        setup->bundle_filter = *setup->launch->bundle_filter;
        return true;
    }
    if (setup->plan->filtered) {
        own_filters(setup->arena, setup->plan, own);
        for (size_t i = 0; i < OWN_FILTERS; i++)
            if (!filter_prepare(setup->arena, &own[i], cache, &setup->own_filters[i], err))
                return false;
    }
    return !setup->config->seccomp ||
           filter_prepare(setup->arena, setup->config->seccomp, cache, &setup->bundle_filter, err);
}

static bool set_oom_score(const struct setup *setup, struct error *err)
{
    const struct maybe score = setup->process->oom_score_adj;

    return !score.set || file_set(AT_FDCWD, "/proc/self/oom_score_adj",
                                  arena_format(setup->arena, "%" PRId64, score.value), err);
}

/* A workload reopens its pipes as /dev/stdout, which only their owner may. A rootless caller may be
 * unable to give one away, and then that alone does not work. */
static bool take_stdio(const struct setup *setup, struct error *err)
{
    uint32_t owner = setup->process->user.uid;
    const bool known =
        !config_namespace(setup->config, NS_USER) || id_on_host(setup->launch->ids.uids, owner, &owner);

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat status;

        if ((setup->launch->stdio[fd] >= 0 && dup2(setup->launch->stdio[fd], fd) < 0) ||
            fstat(fd, &status) < 0)
            return fail_errno(err, "set up descriptor %d", fd);
        if (known && S_ISFIFO(status.st_mode) && status.st_uid != owner && fchown(fd, owner, (gid_t)-1) < 0 &&
            errno != EPERM && errno != EINVAL)
            return fail_errno(err, "hand descriptor %d to user %u", fd, owner);
    }
    return true;
}

/* If the host's root owned a lasting sandbox's namespace, one tenant could use up the inotify instances that
 * all other sandboxes and the host's services share. */
static int create_user_namespace(const struct setup *setup, struct error *err)
{
    const id_mapping_list uids = setup->launch->ids.uids;
    const bool owns_itself = setup->plan->lasting && setup->plan->unique_ids;

    return owns_itself ? user_namespace_create_for(uids.items[0].host_id, uids, setup->launch->ids.gids, err)
                       : user_namespace_create(uids, setup->launch->ids.gids, err);
}

static bool find_user_namespace(struct setup *setup, struct error *err)
{
    const struct config *config = setup->config;

    if (!config_namespace(config, NS_USER))
        return setup->privileged || fail(err, "rootless container requires user namespaces");
    setup->user_namespace = setup->launch->handles->namespaces[NS_USER];
    if (setup->user_namespace < 0)
        setup->user_namespace = create_user_namespace(setup, err);
    return setup->user_namespace >= 0;
}

static bool clone_trees(struct setup *setup, struct error *err)
{
    return sources_clone(setup, err) && cgroup_view_clone(setup, err);
}

/* Root stays outside for as long as it can: inside, it could neither open every source nor join a
 * namespace of the host's making. Mounting then takes a mount namespace that the user namespace owns. */
static bool prepare_as_root(struct setup *setup, struct error *err)
{
    return clone_trees(setup, err) && root_go_to_rootfs(setup, err);
}

/* A user has no privilege but that of the user namespace, so that comes first. */
static bool prepare_as_user(struct setup *setup, struct error *err)
{
    return namespace_join(setup->user_namespace, NS_USER, err) && root_go_to_rootfs(setup, err) &&
           sources_reopen(setup, err) && clone_trees(setup, err);
}

static bool join_namespaces(const struct setup *setup, struct error *err)
{
    const int *joined = setup->launch->handles->namespaces;

    FOR_EACH_IN_ARRAY (type, plain_namespaces)
        if (joined[*type] >= 0 && *type != NS_PID && !namespace_join(joined[*type], *type, err))
            return false;
    return settings_apply(setup, FROM_OUTSIDE, err) && mounts_create_from_outside(setup, err) &&
           (joined[NS_PID] < 0 || namespace_join(joined[NS_PID], NS_PID, err));
}

static bool enter_user_namespace(const struct setup *setup, struct error *err)
{
    if (!setup->privileged || setup->user_namespace < 0)
        return true;
    return namespace_join(setup->user_namespace, NS_USER, err) &&
           (!config_makes_namespace(setup->config, NS_MOUNT) || root_make_mount_namespace(setup, err));
}

static bool is_made_here(const struct setup *setup, enum namespace_type type)
{
    return config_makes_namespace(setup->config, type) && type != NS_IPC;
}

static bool make_namespaces(const struct setup *setup, struct error *err)
{
    FOR_EACH_IN_ARRAY (type, plain_namespaces)
        if (is_made_here(setup, *type) && !namespace_make(*type, err))
            return false;
    return namespace_set_time_offsets(setup->config, err) &&
           (!is_made_here(setup, NS_NETWORK) || loopback_bring_up(err));
}

static bool enter_new_container(struct setup *setup, struct error *err)
{
    return find_user_namespace(setup, err) &&
           (setup->privileged ? prepare_as_root : prepare_as_user)(setup, err) &&
           (!setup->plan->layered || layered_root_build(setup, err)) &&
           (!setup->launch->project || project_mount(setup, err)) &&
           (!setup->plan->writes_to_layer || engine_layer_clone(setup, err)) && join_namespaces(setup, err) &&
           enter_user_namespace(setup, err) && make_namespaces(setup, err);
}

/* A rootless warden could not open it through init, which is non-dumpable. */
static bool open_network_to_seal(const struct setup *setup, int *network, struct error *err)
{
    if (setup->launch->exec_target || !setup->plan->sealed || !is_made_here(setup, NS_NETWORK))
        return true;
    *network = namespace_open_own_network(err);
    return *network >= 0;
}

/* From its birth the child may be in sight of a container's processes, so it is born non-dumpable. */
static bool fork_workload(struct setup *setup, void (*child_main)(struct setup *setup), int network,
                          struct error *err)
{
    const pid_t pid =
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? -1 : fork_sibling(setup->cgroup_fds.birthplace);

    if (pid == 0)
        child_main(setup);
    if (pid < 0)
        return fail_errno(err, "start a process in the container's cgroup");
    return message_send(setup->channel, &(struct message){.kind = MESSAGE_SPAWNED, .number = (uint64_t)pid},
                        network, err);
}

bool entry_prepare(struct setup *setup, struct error *err)
{
    return set_oom_score(setup, err) && rlimits_make_room(setup->process, err) &&
           cgroup_open_fds(setup->arena, setup->launch->cgroup, &setup->cgroup_fds, err);
}

void entry_main(struct setup *setup, void (*child_main)(struct setup *setup))
{
    int network = -1;
    struct error err;

    /* What is made for the container gets the mode that is asked for. */
    umask(0);

    const bool entered =
        entry_prepare_filters(setup, &err) && take_stdio(setup, &err) && entry_prepare(setup, &err) &&
        (setup->launch->exec_target ? exec_enter : enter_new_container)(setup, &err) &&
        open_network_to_seal(setup, &network, &err) && fork_workload(setup, child_main, network, &err);
    if (!entered)
        message_fail(setup->channel, &err);
    _exit(0);
}
