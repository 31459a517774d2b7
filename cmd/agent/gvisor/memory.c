/* The choice of a process to kill when the sandbox nears its memory cap. It follows the kernel's. */
#include "cmd/agent/gvisor/gvisor.h"

#include "base/clock.h"
#include "cmd/agent/process_stat.h"

#include <signal.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum { SETTLING_MS = 100, LATE_REQUEST_MS = 1000, SMALL_FRACTION = 8, MAX_ANCESTORS = 64 };

static bool is_led_by(const struct process_stat *stat, const struct process *leader)
{
    return leader->pid > 0 &&
           (stat->pid == leader->pid || stat->group == leader->pid || stat->session == leader->pid);
}

/* An orphan's parent is the container's init, so a group or a session says more than a parent does. */
static struct process *find_owner(const struct agent *agent, int proc, struct process_stat stat)
{
    for (int step = 0; step < MAX_ANCESTORS && stat.parent > 0; step++) {
        FOR_EACH (process, agent->processes)
            if (is_led_by(&stat, *process))
                return *process;
        stat = process_stat_read(proc, stat.parent);
    }
    return NULL;
}

static struct process_stat choose_victim(const struct gvisor *gvisor, const struct process *first)
{
    OWNED_ARENA arena = {0};
    const pid_list all = process_table_pids(&arena, gvisor->proc);
    struct sysinfo machine = {0};
    struct process_stat victim = {0};
    uint64_t highest = 0;

    (void)sysinfo(&machine);
    FOR_EACH (pid, all) {
        const struct process_stat stat = process_stat_read(gvisor->proc, *pid);
        const uint64_t bias =
            is_led_by(&stat, first) ? 0 : machine.totalram * machine.mem_unit / 1000 * OOM_EXEC_BIAS;

        if (*pid != getpid() && *pid != gvisor->reaper && stat.resident_bytes > 0 &&
            stat.resident_bytes + bias > highest) {
            highest = stat.resident_bytes + bias;
            victim = stat;
        }
    }
    return victim;
}

void memory_kill_largest(struct agent *agent)
{
    struct gvisor *gvisor = agent->state;
    const struct process_stat victim = choose_victim(gvisor, agent->first);
    const struct process *owner = find_owner(agent, gvisor->proc, victim);
    const pid_t exec = owner && owner != agent->first ? owner->pid : 0;

    /* A request that comes right after a kill may be about the same victim, and no bystander is to die of it.
     * But a command such as `make -j` has several processes that grow at once. */
    if (clock_now_ms() < gvisor->settled_ms && (exec == 0 || exec != gvisor->killed_exec))
        return;

    /* Nor is a shell to die after its much larger child, of a request that a busy host delivered late. */
    if (exec == gvisor->killed_exec && clock_now_ms() < gvisor->settled_ms + LATE_REQUEST_MS && exec != 0 &&
        victim.resident_bytes < gvisor->killed_bytes / SMALL_FRACTION)
        return;
    if (victim.pid == 0 || kill(victim.pid, SIGKILL) < 0)
        return;
    gvisor->killed_exec = exec;
    gvisor->killed_bytes = victim.resident_bytes;
    gvisor->settled_ms = clock_now_ms() + SETTLING_MS;

    /* A victim that an earlier exec left in the background belongs to no exec, so all that run are told. */
    FOR_EACH (process, agent->processes)
        if (*process == owner ||
            (exec == 0 && *process != agent->first && !(*process)->is_requested && (*process)->pid > 0))
            process_report_cap(*process, LIMIT_MEMORY);
}
