/* The plan once more, for the guest's kernel. Every file is the host's, so each mount is a bind. */
#include "libcontainer-c/backend/microvm/microvm.h"

#include "base/path.h"
#include "base/version.h"

#include <sys/utsname.h>

/* The host holds to "read-only" whatever the guest does. Only the guest can hold to "noexec". */
static void add_bind(struct arena *arena, const char *place, uint64_t attributes, mount_list *mounts)
{
    const struct mount_options options = {
        .bind = true,
        .top.set = (attributes & (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_NOSYMFOLLOW)) |
                   MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
    };

    LIST_PUSH(arena, *mounts,
              (struct mount){.destination = place, .type = "bind", .source = place, .options = options});
}

static mount_list mounts_for_guest(struct arena *arena, const struct sandbox_plan *plan)
{
    mount_list mounts = {0};

    FOR_EACH (place, plan->scratch_places)
        if (plan->config.root.readonly)
            add_bind(arena, *place, 0, &mounts);
    FOR_EACH (mount, plan->config.mounts)
        add_bind(arena, mount->destination, mount->options.top.set | mount->options.tree.set, &mounts);
    FOR_EACH (mount, plan->microvm.kernel_mounts)
        LIST_PUSH(arena, mounts, *mount);
    return mounts;
}

/* The host has seen to the rest. */
static string_list kernel_paths(struct arena *arena, string_list paths)
{
    string_list kept = {0};

    FOR_EACH (path, paths)
        if (path_within(path_clean(arena, *path), "/proc") || path_within(path_clean(arena, *path), "/sys"))
            LIST_PUSH(arena, kept, *path);
    return kept;
}

/* The network is the guest's own, and IDs are mapped on the host, where virtiofsd is in the user namespace.
 */
static void add_namespaces(struct arena *arena, const struct config *hosts, struct config *config)
{
    static const enum namespace_type always[] = {NS_MOUNT, NS_PID, NS_IPC, NS_UTS, NS_CGROUP};

    FOR_EACH_IN_ARRAY (type, always)
        LIST_PUSH(arena, config->namespaces, (struct namespace_entry){*type, NULL});
    if (hosts->time_offsets.count > 0)
        LIST_PUSH(arena, config->namespaces, (struct namespace_entry){NS_TIME, NULL});
}

const struct sandbox_spec *guest_plan_of(const struct setup *setup)
{
    struct arena *arena = setup->arena;
    const struct config *hosts = setup->config;
    struct sandbox_spec *sandbox = arena_alloc(arena, 1, sizeof *sandbox);
    struct utsname names = {0};

    sandbox->networked = setup->plan->microvm.networked;
    sandbox->kills_one_process = setup->plan->out_of_memory == OOM_ENDS_PROCESS;
    sandbox->config = (struct config){
        .oci_version = OCI_VERSION,
        .root = {.path = "/", .readonly = hosts->root.readonly},
        .cgroups_path = "/workload",
        .hostname = uname(&names) == 0 ? arena_strdup(arena, names.nodename) : NULL,
        .mounts = mounts_for_guest(arena, setup->plan),
        .sysctl = setup->plan->microvm.sysctl,
        .resources = {.memory.limit = hosts->resources.memory.limit, .pids = hosts->resources.pids},
        .masked_paths = kernel_paths(arena, hosts->masked_paths),
        .readonly_paths = kernel_paths(arena, hosts->readonly_paths),
        .time_offsets = hosts->time_offsets,
        .personality = hosts->personality,
    };
    add_namespaces(arena, hosts, &sandbox->config);
    return sandbox;
}
