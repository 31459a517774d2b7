/* The pids limit: a new one for the processes that are running, and whether they have reached it. */
#include "cmd/guest/guest.h"

#include "base/clock.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum { MAX_LIMIT_ROUNDS = 100, MIN_INTERVAL_MS = 2, MAX_INTERVAL_MS = 2000 };

/* A process may fork before its turn, so the round is repeated until it changes nothing. */
void processes_limit(int proc, int32_t pids)
{
    const rlim_t most = pids < 0 ? RLIM_INFINITY : (rlim_t)pids;
    bool changed = true;

    for (int round = 0; changed && round < MAX_LIMIT_ROUNDS; round++) {
        OWNED_ARENA arena = {0};
        const pid_list all = process_table_pids(&arena, proc);
        struct rlimit old;

        changed = false;
        FOR_EACH (pid, all)
            if (*pid != getpid() && prlimit(*pid, RLIMIT_NPROC, NULL, &old) == 0 && old.rlim_max > most)
                changed |=
                    prlimit(*pid, RLIMIT_NPROC, &(struct rlimit){MIN(old.rlim_cur, most), most}, NULL) == 0;
    }
}

/* A new thread takes gVisor about a millisecond, so a count that is changing is looked at again when it could
 * first have reached the limit. One that stands still is looked at less and less often. */
bool processes_reach_limit(struct pids_watch *watch)
{
    struct sysinfo system;

    watch->due_ms = NEVER;
    if (watch->limit <= 0 || sysinfo(&system) < 0)
        return false;

    const int64_t count = system.procs - 1; /* without the guest itself */
    if (count >= watch->limit) {
        watch->limit = 0;
        return true;
    }

    const int64_t interval = count == watch->count ? 2 * watch->interval_ms : watch->limit - count;
    watch->interval_ms = MIN(MAX(interval, MIN_INTERVAL_MS), MAX_INTERVAL_MS);
    watch->count = count;
    watch->due_ms = clock_now_ms() + watch->interval_ms;
    return false;
}
