/* Wraps the scheduling system calls. */
#include "libcontainer-c/linux/scheduling.h"

#include "base/number.h"
#include "base/text.h"

#include <sched.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { IO_PRIORITY_OF_PROCESS = 1, IO_CLASS_SHIFT = 13 };

/* A copy of the kernel's struct sched_attr, because the header that declares it clashes with glibc's
 * <sched.h>. */
struct scheduling_attributes {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
    uint32_t least_utilisation, max_utilisation;
};

static bool set_scheduler(const struct scheduler *scheduler, struct error *err)
{
    struct scheduling_attributes attributes = {
        .size = sizeof attributes,
        .policy = (uint32_t)scheduler->policy,
        .nice = (int32_t)scheduler->nice.value,
        .priority = (uint32_t)scheduler->priority.value,
        .runtime = scheduler->runtime,
        .deadline = scheduler->deadline,
        .period = scheduler->period,
    };

    FOR_EACH (flag, scheduler->flags)
        attributes.flags |= (unsigned)*flag;
    return syscall(SYS_sched_setattr, 0, &attributes, 0) == 0 || fail_errno(err, "set process.scheduler");
}

static bool set_memory_policy(const struct memory_policy *policy, struct error *err)
{
    struct bit_set nodes;
    int mode = policy->mode;

    FOR_EACH (flag, policy->flags)
        mode |= *flag;
    if (!bit_set_parse(policy->nodes ? policy->nodes : "", &nodes))
        return fail(err, "linux.memoryPolicy.nodes is not a list of nodes");
    return syscall(SYS_set_mempolicy, mode, nodes.words, 8 * sizeof nodes) == 0 ||
           fail_errno(err, "set linux.memoryPolicy");
}

bool scheduling_apply(const struct config *config, const struct process_config *process, struct error *err)
{
    const struct io_priority *io = process->io_priority;

    if (io && syscall(SYS_ioprio_set, IO_PRIORITY_OF_PROCESS, 0,
                      (int)io->class << IO_CLASS_SHIFT | (int)io->priority.value) < 0)
        return fail_errno(err, "set process.ioPriority");
    if (config->personality && personality((unsigned long)config->personality->domain) < 0)
        return fail_errno(err, "set linux.personality");
    return (!process->scheduler || set_scheduler(process->scheduler, err)) &&
           (!config->memory_policy || set_memory_policy(config->memory_policy, err));
}

bool affinity_set(const char *cpus, struct error *err)
{
    struct bit_set set;

    if (text_is_empty(cpus))
        memset(&set, 0xff, sizeof set);
    else if (!bit_set_parse(cpus, &set))
        return fail(err, "\"%s\" is not a list of CPUs", cpus);
    return syscall(SYS_sched_setaffinity, 0, sizeof set, set.words) == 0 ||
           fail_errno(err, "set the CPU affinity");
}

bool affinity_get(struct bit_set *cpus, struct error *err)
{
    *cpus = (struct bit_set){0};
    return syscall(SYS_sched_getaffinity, 0, sizeof *cpus, cpus->words) >= 0 ||
           fail_errno(err, "read the CPU affinity");
}
