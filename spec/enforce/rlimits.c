/* Rules for rlimits: none may be above the profile's limit, or above the caller's own. */
#include "spec/enforce/rules.h"

#include <sys/param.h>

static struct process_limit *find_rlimit(struct enforcement *e, int resource)
{
    FOR_EACH (limit, e->process->rlimits)
        if (limit->resource == resource)
            return limit;
    return NULL;
}

static void cap_rlimit(struct enforcement *e, int resource, uint64_t most, const char *key, enum unit unit)
{
    struct process_limit *given = find_rlimit(e, resource);
    const uint64_t callers = e->facts->hard_limits[resource];
    const uint64_t cap = MIN(most, callers);

    /* If the bundle sets no limit, the process inherits the caller's. That is enough unless the profile has a
     * cap. */
    if (given ? given->hard <= cap : most == NO_LIMIT || callers == 0)
        return;
    decide(e, given ? "clamped" : "set", name_of(rlimit_names, resource), NULL, key,
           arena_format(e->arena, "to %s%s", quantity_format(cap, unit).text,
                        cap < most ? ", the caller's own" : ""));
    if (given)
        *given = (struct process_limit){resource, cap, MIN(given->soft, cap)};
    else
        LIST_PUSH(e->arena, e->process->rlimits, (struct process_limit){resource, cap, cap});
}

bool enforce_rlimits(struct enforcement *e)
{
    LIST_DETACH(e->arena, e->process->rlimits);

    const struct process_limit *realtime = find_rlimit(e, RLIMIT_RTPRIO);
    if (realtime && realtime->hard > 0)
        return refuse(e, "enforce", "RLIMIT_RTPRIO allows realtime scheduling");

    cap_rlimit(e, RLIMIT_NOFILE, e->plan->limits[LIMIT_OPEN_FILES], "limits.openFiles", UNIT_COUNT);
    cap_rlimit(e, RLIMIT_FSIZE, e->plan->limits[LIMIT_SCRATCH], "limits.scratch", UNIT_BYTES);
    cap_rlimit(e, RLIMIT_CORE, 0, "enforce", UNIT_COUNT);
    cap_rlimit(e, RLIMIT_RTPRIO, 0, "enforce", UNIT_COUNT);
    for (int resource = 0; resource < RLIMIT_NLIMITS; resource++)
        cap_rlimit(e, resource, NO_LIMIT, "enforce", UNIT_COUNT);

    const struct process_limit *files = find_rlimit(e, RLIMIT_NOFILE);
    if (files)
        e->plan->limits[LIMIT_OPEN_FILES] = files->hard;
    return true;
}
