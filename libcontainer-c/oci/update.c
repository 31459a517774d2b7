/* `update`: new limits for a container, within its profile. */
#include "libcontainer-c/oci/oci.h"

#include "base/fd.h"
#include "base/log.h"

#include <inttypes.h>
#include <signal.h>

static bool check_usage_fits(const struct cgroup *cgroup, const struct memory_resources *memory,
                             struct error *err)
{
    const uint64_t used =
        memory->check_before_update && memory->limit.value > 0 ? cgroup_memory_in_use(cgroup) : 0;

    return used == 0 || used < (uint64_t)memory->limit.value ||
           fail(err, "rejecting memory limit %" PRId64 " <= usage %" PRIu64, memory->limit.value, used);
}

/* The old limits are put back if the new ones cannot all be had, so that none is left half changed. */
static bool apply(struct container *container, struct saved_plan *saved_plan, struct verdict *verdict,
                  struct error *err)
{
    struct cgroup *cgroup = &container->record.allocation.cgroup;
    struct cgroup_journal journal = {.arena = container->arena};
    const struct resources *resources = &verdict->plan.sandbox.config.resources;
    struct provenance provenance = container->record.provenance;
    OWNED_FD init = process_open(container->record.init);
    struct error unrestored;

    provenance.decisions = verdict->decisions;
    if (!check_usage_fits(cgroup, &resources->memory, err))
        return false;
    cgroup->journal = &journal;

    const bool applied =
        backend_named(container->record.runs_on)->limit(init, cgroup, &verdict->plan.sandbox, err) &&
        audit_update(&provenance, resources, err) &&
        store_save_plan(container, &verdict->plan, &saved_plan->profile, err);
    if (!applied && !cgroup_undo(cgroup, &unrestored))
        log_warning("the old limits could not all be put back: %s", unrestored.message);
    cgroup->journal = NULL;

    /* The warden may be watching a level below the memory limit, which has to move with it. */
    OWNED_FD warden = process_open(container->record.warden);
    if (warden >= 0)
        pidfd_signal(warden, SIGCHLD);
    return applied;
}

bool container_update(const struct runtime *runtime, const char *id, const struct resources *update,
                      unsupported_list unsupported, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_CONTAINER container = CONTAINER(&arena, runtime_root(&arena, runtime), id);
    struct saved_plan saved_plan;
    struct verdict verdict;

    if (!store_open_locked(&container, err))
        return false;
    if (container_status(&container) == STATUS_STOPPED)
        return fail(err, "container not running");
    if (!store_read_plan(&container, &saved_plan, err))
        return false;

    struct plan asked = saved_plan.plan;
    struct resources change = *update;
    if (!saved_plan.profile.enforce)
        resources_settle_zero_pids(&change, asked.sandbox.config.oci_version);
    resources_merge(&asked.sandbox.config.resources, &change);
    asked.sandbox.config.unsupported = unsupported;
    if (enforce(&arena, AT_UPDATE, &asked, &saved_plan.profile, &(struct facts){0}, &verdict, err))
        return apply(&container, &saved_plan, &verdict, err);
    verdict.refusal.of_update = true;
    refusal_log(&container.record.provenance, &verdict);
    return false;
}
