/* Merges the resources of an `update` into the limits in force. */
#include "spec/config.h"

#include "base/text.h"

#include <string.h>

static void take_number(struct maybe *to, struct maybe from)
{
    if (from.value != 0)
        *to = from;
}

#define TAKE(member) take_number(&resources->member, update->member)
#define TAKE_IF(given, member) resources->member = (given) ? update->member : resources->member

static void merge_memory(struct resources *resources, const struct resources *update)
{
    /* `enforce` sets the TCP buffer limit to the memory limit. Clearing it lets `enforce` set it to the new
     * one. */
    if (update->memory.limit.value != 0 &&
        resources->memory.kernel_tcp.value == resources->memory.limit.value)
        resources->memory.kernel_tcp = (struct maybe){0};
    TAKE(memory.limit);
    TAKE(memory.reservation);
    TAKE(memory.swap);
    TAKE(memory.kernel_tcp);
    TAKE_IF(update->memory.swappiness.set, memory.swappiness);
    resources->memory.check_before_update = update->memory.check_before_update;

    /* The swap limit includes memory, so it cannot stay finite when the memory limit is lifted. */
    if (update->memory.limit.value < 0 && update->memory.swap.value == 0 && resources->memory.swap.value > 0)
        resources->memory.swap = SOME(-1);
}

/* The device rules are never updated, as in runc. Only the update's own `unified` keys are kept, because
 * rewriting an old one could undo a later change to the typed field. */
void resources_merge(struct resources *resources, const struct resources *update)
{
    merge_memory(resources, update);
    TAKE(cpu.shares);
    TAKE(cpu.quota);
    TAKE(cpu.period);
    TAKE(cpu.realtime_runtime);
    TAKE(cpu.realtime_period);
    TAKE_IF(update->cpu.burst.set, cpu.burst);
    TAKE_IF(update->cpu.idle.set, cpu.idle);
    TAKE_IF(!text_is_empty(update->cpu.cpus), cpu.cpus);
    TAKE_IF(!text_is_empty(update->cpu.mems), cpu.mems);
    TAKE_IF(update->pids.set, pids);
    TAKE(block_io.weight);
    TAKE(block_io.leaf_weight);
    TAKE_IF(update->block_io.device_weights.count > 0, block_io.device_weights);
    for (enum throttle throttle = 0; throttle < THROTTLES; throttle++)
        TAKE_IF(update->block_io.throttles[throttle].count > 0, block_io.throttles[throttle]);
    TAKE_IF(update->hugepage_limits.count > 0, hugepage_limits);
    TAKE_IF(update->rdma.count > 0, rdma);
    TAKE_IF(update->network.class_id != 0, network.class_id);
    TAKE_IF(update->network.priorities.count > 0, network.priorities);
    resources->unified = update->unified;
}

/* Init itself counts as one process, so a real limit of 0 has the same effect as 1. */
void resources_settle_zero_pids(struct resources *resources, const char *oci_version)
{
    if (resources->pids.set && resources->pids.value == 0)
        resources->pids = strverscmp(oci_version, "1.3") >= 0 ? SOME(1) : (struct maybe){0};
}
