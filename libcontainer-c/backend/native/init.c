/* The container's init, from its birth in the new namespaces until it becomes the workload. */
#include "libcontainer-c/backend/native/native.h"

#include "base/fd.h"
#include "hooks/hooks.h"
#include "libcontainer-c/isolation/share.h"
#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/rootfs.h"
#include "libcontainer-c/linux/scheduling.h"
#include "libcontainer-c/protocol/messages.h"

#include <unistd.h>

static bool enter_cgroup(const struct setup *setup, struct error *err)
{
    const int joined = setup->launch->handles->namespaces[NS_CGROUP];

    if (!cgroup_enter(&setup->cgroup_fds, err))
        return false;
    if (joined >= 0)
        return namespace_join(joined, NS_CGROUP, err);
    return !config_makes_namespace(setup->config, NS_CGROUP) || namespace_make(NS_CGROUP, err);
}

bool init_make_working_directory(const struct setup *setup, struct error *err)
{
    OWNED_FD directory = make_mount_point(setup, setup->process->cwd, NODE_DIRECTORY, err);

    return directory >= 0 || fail_within(err, "process.cwd");
}

bool init_take_place(struct setup *setup, struct error *err)
{
    return workload_await_turn(setup, err) && enter_cgroup(setup, err) &&
           (!config_namespace(setup->config, NS_USER) || credentials_become_root(err)) &&
           (!config_makes_namespace(setup->config, NS_IPC) || namespace_make(NS_IPC, err));
}

bool init_run_create_hooks(const struct setup *setup, struct error *err)
{
    struct state state = setup->state;

    state.status = STATUS_CREATED;
    return hooks_run_inside(&setup->config->hooks, HOOK_CREATE_CONTAINER, &state, environ,
                            &(struct hook_entry){.directory = setup->root}, err);
}

static bool build_file_system(struct setup *setup, struct error *err)
{
    return init_take_place(setup, err) && root_attach(setup, err) && scratch_places_open(setup, err) &&
           mount_order_begin(setup, err) && mounts_attach(setup, err) && devices_create(setup, err) &&
           mount_order_end(setup, err) && workload_make_terminal(setup, err) &&
           devices_bind_console(setup, err) && init_make_working_directory(setup, err);
}

/* The settings come after the hooks, because a sysctl may concern an interface that a hook adds. So does the
 * reset of the CPU affinity, so that the workload inherits neither the caller's nor one that a hook has set.
 */
static bool leave_the_host(struct setup *setup, struct error *err)
{
    return workload_await_confinement(setup, err) && init_run_create_hooks(setup, err) &&
           settings_apply(setup, FROM_INSIDE, err) && affinity_set(NULL, err) &&
           scheduling_apply(setup->config, setup->process, err) && host_sockets_plan(setup, err) &&
           share_cover_files(setup, err) && masks_apply(setup, -1, err) && mounts_finish(setup, err) &&
           root_switch(setup, err);
}

void init_main(struct setup *setup)
{
    struct error err;

    if (!build_file_system(setup, &err) || !leave_the_host(setup, &err) || !workload_confine(setup, &err) ||
        !workload_run_start_hooks(setup, &err))
        message_fail(setup->channel, &err);
    workload_become(setup);
}
