/* The native back end: the process that is confined goes on to be the workload. */
#include "libcontainer-c/backend/native/native.h"
#include "libcontainer-c/backend/backend.h"

#include "libcontainer-c/linux/process.h"

#include <sys/param.h>

static bool send_signal(int init, const struct cgroup *cgroup, int signal, bool all, struct error *err)
{
    if (all && cgroup->directories.count > 0)
        return cgroup_signal(cgroup, signal, err);
    return pidfd_signal(init, signal) || fail_errno(err, "unable to signal init");
}

/* The reaper takes up one pid in the cgroup and a lasting sandbox's spawner another, so the limit is raised
 * to leave the workload all of its own. */
static bool limit(int init, const struct cgroup *cgroup, const struct sandbox_plan *plan, struct error *err)
{
    enum { MAX_PIDS = 1 << 22 };
    struct resources resources = plan->config.resources;

    (void)init;
    if (plan->has_reaper && resources.pids.value > 0 && resources.pids.value < MAX_PIDS)
        resources.pids.value = MIN(resources.pids.value + (plan->lasting ? 2 : 1), MAX_PIDS);
    return cgroup_limit(cgroup, &resources, err);
}

const struct backend_kind native_backend = {
    .init_main = init_main,
    .exec_main = exec_main,
    .signal = send_signal,
    .limit = limit,
};
