/* Rules for what the process may do: capabilities, no_new_privs, scheduling and system calls. */
#include "spec/enforce/rules.h"

#include <linux/sched.h>

static bool add_own_filters(struct enforcement *e)
{
    const struct seccomp_profile *given = e->config->seccomp;

    if (given && seccomp_profile_notifies(given))
        return refuse(e, "enforce", "linux.seccomp hands system calls to a listener");
    if (e->plan->filtered)
        return true;
    e->plan->filtered = true;
    decide(e, "added", "seccomp filter", NULL, "enforce", "runcage's own, for the native ABI only");

    /* runcage's filter stops every call of a foreign ABI, so compiling the bundle's filter for other
     * architectures would only waste time. */
    if (given) {
        struct seccomp_profile *native = arena_alloc(e->arena, 1, sizeof *native);

        *native = *given;
        native->architectures = (string_list){0};
        e->config->seccomp = native;
    }
    return true;
}

/* A workload may lower its own priority, but may not raise it above that of the host's other processes. */
static bool check_scheduling(struct enforcement *e)
{
    const struct scheduler *scheduler = e->process->scheduler;
    const struct io_priority *io = e->process->io_priority;

    if (io && io->class == IO_CLASS_REALTIME)
        return refuse(e, "enforce", "process.ioPriority asks for realtime scheduling");
    if (!scheduler)
        return true;
    if (scheduler->policy != SCHED_NORMAL && scheduler->policy != SCHED_BATCH &&
        scheduler->policy != SCHED_IDLE)
        return refuse(e, "enforce", "process.scheduler asks for realtime scheduling");
    FOR_EACH (flag, scheduler->flags)
        if (*flag != SCHED_FLAG_RESET_ON_FORK)
            return refuse(e, "enforce", "process.scheduler has a flag that runcage cannot vouch for");
    return scheduler->nice.value >= 0 ||
           refuse(e, "enforce", "process.scheduler asks for a negative nice value");
}

/* A setuid program gains only what the bounding set holds, and only in the sandbox's own user namespace. It
 * would gain nothing in gVisor, whose kernel ignores the bit, or in a microVM, whose root is shared nosuid.
 */
static void choose_new_privileges(struct enforcement *e)
{
    const bool wanted = e->profile->sudo && e->plan->unique_ids && !e->plan->idle;
    const bool is_native = e->plan->backend == BACKEND_NATIVE;

    if (e->process->no_new_privileges)
        return;
    if (wanted && is_native) {
        e->plan->sudo = true;
        return;
    }
    decide(e, "set", "noNewPrivileges", NULL, wanted ? "backend" : "enforce",
           wanted ? "setuid programs work only on the native back end" : NULL);
    e->process->no_new_privileges = true;
}

bool enforce_privileges(struct enforcement *e)
{
    struct capabilities *held = &e->process->capabilities;
    uint64_t *const sets[] = {&held->bounding, &held->effective, &held->inheritable, &held->permitted,
                              &held->ambient};
    uint64_t dropped = 0;

    FOR_EACH_IN_ARRAY (set, sets) {
        dropped |= **set & ~e->profile->capabilities;
        **set &= e->profile->capabilities;
    }
    if (dropped)
        decide(e, "dropped", "capabilities", NULL, "capabilities",
               strings_join(e->arena, capability_names(e->arena, dropped), " "));
    choose_new_privileges(e);
    return check_scheduling(e) && add_own_filters(e);
}
