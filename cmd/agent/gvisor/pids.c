/* The pids limit: a new one for the processes that are running, and whether they have reached it. */
#include "cmd/agent/gvisor/gvisor.h"

#include "base/clock.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum { MAX_LIMIT_ROUNDS = 100, MIN_INTERVAL_MS = 2, MAX_INTERVAL_MS = 2000 };

void pids_watch(struct agent *agent, int64_t limit)
{
    struct gvisor *gvisor = agent->state;

    gvisor->pids_limit = limit;
    gvisor->pids_ran_out = false;
    gvisor->pids_count = 0;
    agent->caps_due_ms = 0;
}

/* A process may fork before its turn, so the round is repeated until it changes nothing. */
void pids_lower(struct agent *agent, int64_t limit)
{
    const struct gvisor *gvisor = agent->state;
    const rlim_t most = limit < 0 ? RLIM_INFINITY : (rlim_t)limit;
    bool changed = true;

    pids_watch(agent, limit);
    for (int round = 0; changed && round < MAX_LIMIT_ROUNDS; round++) {
        OWNED_ARENA arena = {0};
        const pid_list all = process_table_pids(&arena, gvisor->proc);
        struct rlimit old;

        changed = false;
        FOR_EACH (pid, all)
            if (*pid != getpid() && prlimit(*pid, RLIMIT_NPROC, NULL, &old) == 0 && old.rlim_max > most)
                changed |=
                    prlimit(*pid, RLIMIT_NPROC, &(struct rlimit){MIN(old.rlim_cur, most), most}, NULL) == 0;
    }
}

/* Without the agent and its reaper; -1 if it is not known. */
static int64_t count_pids(const struct gvisor *gvisor)
{
    struct sysinfo system;

    return sysinfo(&system) < 0 ? -1 : system.procs - (gvisor->reaper ? 2 : 1);
}

/* The workload's RLIMIT_NPROC does not bind the agent's own forks. */
bool pids_admit(struct agent *agent)
{
    struct gvisor *gvisor = agent->state;

    gvisor->pids_ran_out = false;
    if (gvisor->pids_limit > 0 && count_pids(gvisor) >= gvisor->pids_limit) {
        process_report_cap(agent->first, LIMIT_PIDS);
        return false;
    }
    agent->caps_due_ms =
        MIN(agent->caps_due_ms, clock_now_ms() + MAX(gvisor->pids_interval_ms, MIN_INTERVAL_MS));
    return true;
}

/* A new thread takes gVisor about a millisecond, so a count that is changing is looked at again when it could
 * first have reached the limit. One that stands still is looked at less and less often. */
void pids_check(struct agent *agent)
{
    struct gvisor *gvisor = agent->state;

    agent->caps_due_ms = NEVER;
    if (gvisor->pids_limit <= 0 || gvisor->pids_ran_out)
        return;

    /* A lasting sandbox that is empty stays so until pids_admit is called. */
    const int64_t count = count_pids(gvisor);
    if (count < 0 || (count == 0 && agent->first->spec.lasting))
        return;
    if (count >= gvisor->pids_limit) {
        gvisor->pids_ran_out = true;
        process_report_cap(agent->first, LIMIT_PIDS);
        FOR_EACH (process, agent->processes)
            if ((*process)->is_requested &&
                ((*process)->phase == PROCESS_RUNNING || (*process)->phase == PROCESS_DEAD))
                process_report_cap(*process, LIMIT_PIDS);
        return;
    }

    const int64_t interval =
        count == gvisor->pids_count ? 2 * gvisor->pids_interval_ms : gvisor->pids_limit - count;
    gvisor->pids_interval_ms = MIN(MAX(interval, MIN_INTERVAL_MS), MAX_INTERVAL_MS);
    gvisor->pids_count = count;
    agent->caps_due_ms = clock_now_ms() + gvisor->pids_interval_ms;
}
