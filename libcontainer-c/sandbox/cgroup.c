/* A container's cgroup: through systemd or directly, and with or without the privilege for it. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/fd.h"
#include "base/log.h"

#include <errno.h>
#include <string.h>

#define HOW_TO_DELEGATE                                                                                      \
    "without root, limits need cgroup v2 with the cpu, memory and pids controllers delegated: use sudo, or " \
    "put "                                                                                                   \
    "\"[Service]\" and "                                                                                     \
    "\"Delegate=cpu memory pids\" in /etc/systemd/system/user@.service.d/delegate.conf, log in again, and "  \
    "use --systemd-cgroup"

bool sandbox_choose_cgroup(struct sandbox *sandbox, struct error *err)
{
    struct container *container = &sandbox->container;
    struct record *record = &container->record;
    const char *path = sandbox->plan->config.cgroups_path;

    /* A scope lasts as long as the warden that is in it. */
    const char *name = sandbox->options->reuses_id ? arena_format(container->arena, "%s-%.8s", container->id,
                                                                  record->provenance.execution)
                                                   : container->id;

    if (sandbox->runtime->systemd_cgroup)
        return scope_name(container->arena, path, name, runtime_is_rootless(), &record->allocation.scope,
                          &sandbox->slice, err);
    if (!path)
        path =
            arena_format(container->arena, "runcage-%.64s-%.8s", container->id, record->provenance.execution);
    return cgroup_locate(container->arena, path, &record->allocation.cgroup, err);
}

static bool enter_scope(struct sandbox *sandbox, struct error *err)
{
    struct container *container = &sandbox->container;
    struct record *record = &container->record;
    const char *path = NULL;

    return !record->allocation.scope.unit ||
           (scope_start(container->arena, &record->allocation.scope, sandbox->slice, record->annotations,
                        &path, err) &&
            cgroup_locate(container->arena, path, &record->allocation.cgroup, err) &&
            store_save(container, err));
}

/* As in runc, a plain container may make any node; whether it can open one is another matter. */
static device_rule_list all_device_rules(struct arena *arena, const struct sandbox_plan *plan)
{
    const device_rule_list defaults = default_device_rules(arena);
    device_rule_list rules = plan->config.resources.devices;

    LIST_DETACH(arena, rules);
    if (!plan->enforced)
        LIST_PUSH(arena, rules, (struct device_rule){.allow = true, .access = "m"});
    FOR_EACH (rule, defaults)
        LIST_PUSH(arena, rules, *rule);
    return rules;
}

static bool boots_a_kernel(const struct sandbox *sandbox)
{
    return sandbox->container.record.runs_on != BACKEND_NATIVE;
}

/* Outside the host's user namespace no device rule can be set, and none is needed: the kernel lets no
 * node be made there, and the binds are nodev. */
static bool make_and_limit(struct sandbox *sandbox, struct error *err)
{
    const struct sandbox_plan *plan = sandbox->plan;
    struct container *container = &sandbox->container;
    struct cgroup *cgroup = &container->record.allocation.cgroup;
    struct sandbox_plan at_first = *plan;

    if (boots_a_kernel(sandbox))
        at_first.config.resources.cpu.quota = at_first.config.resources.cpu.burst = (struct maybe){0};
    sandbox->cgroup_claim = cgroup_create(cgroup, err);
    if (sandbox->cgroup_claim < 0 || (plan->config.cgroups_path && !cgroup_check_thawed(cgroup, err)) ||
        !backend_named(container->record.runs_on)->limit(-1, cgroup, &at_first, err))
        return false;
    if (runtime_has_host_privilege())
        return cgroup_limit_devices(cgroup, all_device_rules(container->arena, plan), err);
    return cgroup_check_enterable(cgroup, err);
}

static bool needs_cgroup(struct arena *arena, const struct sandbox_plan *plan)
{
    struct resources limits = plan->config.resources;

    limits.devices = (device_rule_list){0};
    return plan->enforced || strcmp(schema_format(arena, &resources_schema, &limits).data, "{}\n") != 0;
}

static bool do_without(struct sandbox *sandbox, struct error *err)
{
    const struct sandbox_plan *plan = sandbox->plan;
    struct container *container = &sandbox->container;
    const struct refusal refusal = {.reason = "the limits cannot be applied: " HOW_TO_DELEGATE,
                                    .key = "limits"};
    struct error ignored;

    if (!needs_cgroup(container->arena, plan)) {
        fd_close(&sandbox->cgroup_claim);
        if (!cgroup_remove(&container->record.allocation.cgroup, true, &ignored))
            log_debug("%s", ignored.message);
        container->record.allocation.cgroup = (struct cgroup){0};
        return true;
    }
    log_debug("%s", err->message);
    if (!plan->enforced)
        return fail(err, "%s", refusal.reason);
    sandbox->refused = audit_refused(&container->record.provenance, &refusal, &ignored);
    return fail(err, "refused by profile \"%s\": %s", container->record.provenance.profile, refusal.reason);
}

bool sandbox_create_cgroup(struct process *init, struct error *err)
{
    struct sandbox *sandbox = init->sandbox;

    if (!enter_scope(sandbox, err))
        return false;
    if (!make_and_limit(sandbox, err)) {
        const bool lacks_delegation =
            err->code == EACCES || err->code == EPERM || err->code == EROFS || err->code == ENOENT;

        if (!lacks_delegation || !runtime_may_lack_cgroups(sandbox->runtime))
            return fail_within(err, "the container's limits cannot be applied");
        if (!do_without(sandbox, err))
            return false;
    }

    /* The record now says that the directories are ours, so `delete` will kill what is about to be born
     * there. */
    return store_save(&sandbox->container, err) && warden_guard_cgroup(&init->warden, err);
}

/* A guest kernel boots with no CPU quota, which is set only here. The boot runs nothing of the workload's,
 * and under a tenth of a CPU it would take seconds. */
bool sandbox_finish_limits(struct process *init, struct error *err)
{
    const struct sandbox *sandbox = init->sandbox;
    const struct record *record = &sandbox->container.record;

    return !boots_a_kernel(sandbox) ||
           backend_named(record->runs_on)->limit(-1, &record->allocation.cgroup, sandbox->plan, err) ||
           fail_within(err, "the container's limits cannot be applied");
}
