/* The gVisor back end's entries: what its proxy init does, and how the verbs reach them. */
#include "libcontainer-c/backend/gvisor/gvisor.h"

#include "libcontainer-c/linux/own_binary.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/protocol/messages.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>

/* Measured with runsc 20240729: about 45 threads of its own, and 2 or 3 for each process inside. The rest
 * is room for the ptrace platform, which has taken 9. */
enum { RUNSC_THREADS = 128, THREADS_FOR_EACH_PID = 16, MAX_HOST_PIDS = 1 << 22 };

static bool prepare(struct arena *arena, struct sandbox_plan *plan, const char *cache,
                    struct handles *handles, const char **version, struct error *err)
{
    if (!runsc_examine(arena, &plan->gvisor.settings, cache, version, err))
        return false;
    plan->gvisor.waits_for_barrier = runsc_waits_for_barrier(*version);

    const char *agent = own_helper_path(arena, AGENT_PROGRAM, err);
    LIST_PUSH(arena, handles->vm_files, agent ? open(agent, O_RDONLY | O_CLOEXEC) : -1);
    return agent && (handles->vm_files.items[VM_FILES_AGENT] >= 0 || fail_errno(err, "open %s", agent));
}

static _Noreturn void be_proxy_init(struct setup *setup)
{
    struct machine runsc;
    mount_list shown = {0};
    int stage = -1;
    struct error err;

    if (!tree_build(setup, &stage, &err) || !stage_show_tree(setup, stage, &shown, &err) ||
        !runsc_start(setup, stage, shown, &runsc, &err) || !stage_return_dev(setup, stage, &err) ||
        !tree_enter(setup, stage, &err))
        message_fail(setup->channel, &err);
    proxy_run(setup, runsc.control, &runsc);
}

/* runsc dies without a word when the host refuses it a thread. So the workload's limit is kept inside,
 * and the host's is a backstop that no update lowers. */
static bool limit(int init, const struct cgroup *cgroup, const struct sandbox_plan *plan, struct error *err)
{
    struct resources resources = plan->config.resources;
    const struct maybe pids = resources.pids;
    const uint64_t most = plan->gvisor.max_pids;

    resources.pids = most == NO_LIMIT
                         ? (struct maybe){0}
                         : SOME((int64_t)MIN(RUNSC_THREADS + THREADS_FOR_EACH_PID * most, MAX_HOST_PIDS));
    return cgroup_limit(cgroup, &resources, err) &&
           (init < 0 || !pids.set || pidfd_queue(init, PIDS_REQUEST, (int)MIN(pids.value, MAX_HOST_PIDS)) ||
            fail_errno(err, "tell the sandbox its new limit"));
}

/* If the proxy init is gone, so is the sandbox. */
static void free_memory(int init)
{
    (void)!pidfd_queue(init, FREE_MEMORY_REQUEST, 0);
}

const struct backend_kind gvisor_backend = {
    .prepare = prepare,
    .init_main = be_proxy_init,
    .exec_main = proxy_exec_main,
    .signal = proxy_signal,
    .limit = limit,
    .free_memory = free_memory,
    .list = proxy_list,
};
