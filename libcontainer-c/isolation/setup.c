/* The helpers that several steps of building a sandbox share. */
#include "libcontainer-c/isolation/setup.h"

#include "base/text.h"
#include "libcontainer-c/linux/procfs.h"
#include "libcontainer-c/linux/user_namespace.h"
#include "libcontainer-c/protocol/messages.h"

#include <unistd.h>

struct setup setup_for(struct arena *arena, const struct launch *launch)
{
    struct process_config *process = arena_alloc(arena, 1, sizeof *process);

    *process = launch->plan->process.config;
    return (struct setup){
        .arena = arena,
        .launch = launch,
        .plan = &launch->plan->sandbox,
        .config = &launch->plan->sandbox.config,
        .process = process,
        .channel = -1,
        .privileged = geteuid() == 0,
        .rootless = geteuid() != 0 || !in_hosts_user_namespace(),
        .user_namespace = -1,
        .cgroup_namespace = -1,
        .pid_namespace = -1,
        .scratch = -1,
        .root = -1,
        .state = launch->state,
        .terminal = -1,
        .share = plan_share(launch->plan),
        .open_script = rootfs_read_regular,
    };
}

/* Root of a new user namespace has no privilege over a namespace that existed before it. */
enum side side_for(const struct setup *setup, enum namespace_type type)
{
    return setup->privileged && config_makes_namespace(setup->config, NS_USER) &&
                   !config_makes_namespace(setup->config, type)
               ? FROM_OUTSIDE
               : FROM_INSIDE;
}

bool ids_on_host(const struct setup *setup, uint32_t *uid, uint32_t *gid, struct error *err)
{
    const struct id_maps *ids = &setup->launch->ids;

    if (!setup->privileged || setup->user_namespace < 0 ||
        (id_on_host(ids->uids, *uid, uid) && id_on_host(ids->gids, *gid, gid)))
        return true;
    return fail(err, "linux.uidMappings and linux.gidMappings must map user %u and group %u", *uid, *gid);
}

string_list with_mount_label(const struct setup *setup, string_list data)
{
    if (text_is_empty(setup->config->mount_label) || !selinux_is_enabled())
        return data;
    LIST_DETACH(setup->arena, data);
    LIST_PUSH(setup->arena, data, arena_format(setup->arena, "context=\"%s\"", setup->config->mount_label));
    return data;
}

bool report_tmpfs(const struct setup *setup, int tmpfs, struct error *err)
{
    return !setup->plan->enforced ||
           message_send(setup->channel, &(struct message){.kind = MESSAGE_TMPFS}, tmpfs, err);
}
