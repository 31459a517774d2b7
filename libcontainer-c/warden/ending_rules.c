#include "libcontainer-c/warden/ending_rules.h"

#include "base/signals.h"

static const struct {
    enum ending ending;
    const char *words;
} caps[LIMITS] = {
    [LIMIT_WALL_TIME] = {ENDING_WALL_TIME, "wall time"},
    [LIMIT_CPU_TIME] = {ENDING_CPU_TIME, "CPU time"},
    [LIMIT_MEMORY] = {ENDING_MEMORY, "memory"},
    [LIMIT_OUTPUT] = {ENDING_OUTPUT, "output"},
    [LIMIT_SCRATCH] = {ENDING_SCRATCH, "scratch"},
    [LIMIT_SCRATCH_FILES] = {ENDING_SCRATCH, "scratch file"},
};

/* Only memory can end a process without a limit of runcage's: the host itself may run out. */
static void end_by_cap(struct arena *arena, const struct ending_facts *facts, enum limit limit,
                       struct outcome *outcome)
{
    const uint64_t value = facts->limits[limit];

    outcome->ending = caps[limit].ending;
    outcome->key = value == NO_LIMIT ? NULL : limit_key(limit)->name;
    outcome->reason = value == NO_LIMIT ? "killed by the kernel for lack of memory"
                                        : arena_format(arena, "%s limit of %s reached", caps[limit].words,
                                                       limit_format(limit, value).text);
}

void ending_name(struct arena *arena, const struct ending_facts *facts, struct outcome *outcome)
{
    /* While it waits to start, init answers a signal by exiting as if it had been killed by it. */
    const int signal =
        (!facts->started || facts->breakdown) && facts->status > 128 ? facts->status - 128 : facts->signal;
    const bool sent_by_kill = signals_contain(facts->signals_from_kill, signal);

    outcome->exit_code = SOME(facts->status);
    if (facts->failure) {
        outcome->ending = ENDING_FAILED;
        outcome->reason = facts->failure;

        /* This is the status that the caller gets, and not that of a process that was killed for the failure.
         */
        outcome->exit_code = SOME(facts->status == 255 ? 255 : 1);
    } else if (facts->stated.reason) {
        outcome->ending = facts->stated.ending;
        outcome->reason = facts->stated.reason;
        outcome->key = facts->stated.key;
    } else if (signal == SIGKILL && facts->stopped_by != LIMITS) {
        end_by_cap(arena, facts, facts->stopped_by, outcome);
        if (facts->stop_reason)
            outcome->reason = facts->stop_reason;
    } else if (facts->out_of_memory && !sent_by_kill) {
        end_by_cap(arena, facts, LIMIT_MEMORY, outcome);
    } else if (facts->breakdown && !sent_by_kill) {
        outcome->ending = ENDING_FAILED;
        outcome->reason = facts->breakdown;
        outcome->key = "backend";
    } else if (signal == SIGKILL && facts->lost_watchdog) {
        outcome->ending = ENDING_LOST;
        outcome->reason = "the warden's watchdog died";
    } else if (facts->output_cut && !sent_by_kill) {
        /* The process exited before the warden could kill it. Who wins that race is a matter of chance, so
         * the caller is told the same either way. */
        end_by_cap(arena, facts, LIMIT_OUTPUT, outcome);
        outcome->exit_code = SOME(KILLED_STATUS);
    } else if (signal != 0) {
        outcome->ending = sent_by_kill ? ENDING_KILLED : ENDING_SIGNALED;
        outcome->reason =
            arena_format(arena, "ended by signal %d%s", signal, sent_by_kill ? " from kill or delete" : "");
    } else {
        outcome->ending = ENDING_EXITED;
        outcome->reason = arena_format(arena, "exited with status %d", facts->status);
    }
}
