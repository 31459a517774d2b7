#include "libcontainer-c/protocol/command.h"

#include "base/parts.h"

#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

enum { ARGS, ENV, RLIMITS, PARTS };

/* The host's cgroup counts runsc's threads, so inside gVisor the pids limit is each user's. */
static void limit_pids_by_user(struct arena *arena, const struct plan *plan, struct process_config *process)
{
    const struct maybe pids = plan->sandbox.config.resources.pids;
    uint64_t most = pids.set && pids.value >= 0 ? (uint64_t)pids.value : RLIM_INFINITY;
    uint64_t soft = RLIM_INFINITY;

    process->rlimits.count = process->rlimits.capacity = 0;
    FOR_EACH (limit, plan->process.config.rlimits) {
        if (limit->resource != RLIMIT_NPROC) {
            LIST_PUSH(arena, process->rlimits, *limit);
            continue;
        }
        most = MIN(most, limit->hard);
        soft = limit->soft;
    }
    LIST_PUSH(arena, process->rlimits, (struct process_limit){RLIMIT_NPROC, most, MIN(soft, most)});
}

struct process_config command_of_plan(struct arena *arena, const struct plan *plan, const char *execution)
{
    struct process_config process = plan->process.config;

    process.env = plan_environment(arena, plan, execution);
    if (plan_runs_on(&plan->sandbox) == BACKEND_GVISOR)
        limit_pids_by_user(arena, plan, &process);
    return process;
}

struct bytes command_pack(struct arena *arena, const struct process_config *process)
{
    struct bytes parts[PARTS] = {
        [ARGS] = strings_pack(arena, process->args),
        [ENV] = strings_pack(arena, process->env),
        [RLIMITS] = {(char *)process->rlimits.items, process->rlimits.count * sizeof(struct process_limit)},
    };

    return parts_pack(arena, (part_list){parts, PARTS, 0});
}

bool command_unpack(struct arena *arena, struct bytes packed, struct process_config *process,
                    struct error *err)
{
    part_list parts;

    if (!parts_unpack(arena, packed, &parts, err) || (parts.count != PARTS && !fail(err, "not a command")))
        return false;

    const struct bytes limits = parts.items[RLIMITS];
    process->rlimits.items = memcpy(arena_alloc(arena, limits.length, 1), limits.data, limits.length);
    process->rlimits.count = process->rlimits.capacity = limits.length / sizeof(struct process_limit);
    return strings_unpack(arena, parts.items[ARGS], &process->args, err) &&
           strings_unpack(arena, parts.items[ENV], &process->env, err) &&
           (process->args.count > 0 || fail(err, "the command is empty"));
}

bool command_lower_limits(const struct process_config *process, struct error *err)
{
    FOR_EACH (limit, process->rlimits)
        if (setrlimit((__rlimit_resource_t)limit->resource, &(struct rlimit){limit->soft, limit->hard}) < 0)
            return fail_errno(err, "set %s", name_of(rlimit_names, limit->resource));
    return true;
}
