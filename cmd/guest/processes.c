/* A new pids limit for the processes that are running. */
#include "cmd/guest/guest.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_LIMIT_ROUNDS = 100 };

/* A process may fork before its turn, so the round is repeated until it changes nothing. */
void processes_limit(int proc, int32_t pids)
{
    const rlim_t most = pids < 0 ? RLIM_INFINITY : (rlim_t)pids;
    bool changed = true;

    for (int round = 0; changed && round < MOST_LIMIT_ROUNDS; round++) {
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
