/* The gVisor back end's entries: what its deputies do, and how the verbs reach them. */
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

    const char *guest = own_helper_path(arena, GUEST_PROGRAM, err);
    LIST_PUSH(arena, handles->vm_files, guest ? open(guest, O_RDONLY | O_CLOEXEC) : -1);
    return guest && (handles->vm_files.items[VM_FILES_GUEST] >= 0 || fail_errno(err, "open %s", guest));
}

static _Noreturn void be_init_deputy(struct setup *setup)
{
    struct machine runsc;
    mount_list shown = {0};
    int stage = -1;
    struct error err;

    if (!tree_build(setup, &stage, &err) || !stage_show_tree(setup, stage, &shown, &err) ||
        !runsc_start(setup, stage, shown, &runsc, &err) || !stage_return_dev(setup, stage, &err) ||
        !tree_enter(setup, stage, &err))
        message_fail(setup->channel, &err);
    job_run(setup, runsc.jobs, &runsc);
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
           (init < 0 || !pids.set || pidfd_queue(init, PIDS_ORDER, (int)MIN(pids.value, MAX_HOST_PIDS)) ||
            fail_errno(err, "tell the sandbox its new limit"));
}

/* If the deputy is gone, so is the sandbox. */
static void free_memory(int init)
{
    (void)!pidfd_queue(init, FREE_MEMORY_ORDER, 0);
}

const struct backend_kind gvisor_backend = {
    .prepare = prepare,
    .init_main = be_init_deputy,
    .exec_main = deputy_exec_main,
    .signal = deputy_signal,
    .limit = limit,
    .free_memory = free_memory,
    .list = deputy_list,
};
