/* The microVM back end's entries. */
#include "libcontainer-c/backend/microvm/microvm.h"

#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/protocol/messages.h"

#include <signal.h>
#include <sys/param.h>

static _Noreturn void be_proxy_init(struct setup *setup)
{
    struct machine machine;
    int stage = -1;
    struct error err;

    if (!tree_build(setup, &stage, &err) || !machine_start(setup, stage, &machine, &err) ||
        !tree_enter(setup, stage, &err))
        message_fail(setup->channel, &err);
    proxy_run(setup, machine.control, &machine);
}

static bool request_limits(int init, const struct resources *resources, struct error *err)
{
    const int pids =
        resources->pids.set && resources->pids.value >= 0 ? (int)MIN(resources->pids.value, INT32_MAX) : -1;

    return (pidfd_queue(init, MEMORY_REQUEST, (int)(resources->memory.limit.value / MEMORY_REQUEST_UNIT)) &&
            pidfd_queue(init, PIDS_REQUEST, pids)) ||
           fail_errno(err, "tell the sandbox its new limits");
}

/* The workload's memory and pids are counted by the guest's kernel. The host's caps are for a guest that has
 * been taken over, and stay as they were at the boot: it cannot be made to give memory back. */
static bool limit(int init, const struct cgroup *cgroup, const struct sandbox_plan *plan, struct error *err)
{
    struct resources outer = plan->config.resources;

    outer.memory.limit = outer.memory.swap = SOME((int64_t)plan->microvm.host_memory);
    outer.pids = plan->microvm.host_pids;
    return cgroup_limit(cgroup, &outer, err) &&
           (init < 0 || request_limits(init, &plan->config.resources, err));
}

const struct backend_kind microvm_backend = {
    .prepare = vm_files_gather,
    .init_main = be_proxy_init,
    .exec_main = proxy_exec_main,
    .signal = proxy_signal,
    .limit = limit,
    .list = proxy_list,
};
