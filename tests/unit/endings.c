/* How the warden names an ending, above all where several causes come together. */
#include "tests/unit/unit.h"

#include "base/signals.h"
#include "libcontainer-c/warden/ending_rules.h"

#define EXITED(code) .started = true, .status = (code)
#define DIED_OF(number) .started = true, .status = 128 + (number), .signal = (number)
#define BY_KILL(number) .signals_from_kill = SIGNAL_BIT(number)

static const struct row {
    const char *expected; /* "ENDING EXIT-CODE KEY: REASON" */
    struct ending_facts facts;
    struct maybe stopped_by;
    bool unlimited;
} rows[] = {
    {"exited 0 -: exited with status 0", .facts = {EXITED(0)}},
    {"exited 137 -: exited with status 137", .facts = {EXITED(137)}},
    {"signaled 139 -: ended by signal 11", .facts = {DIED_OF(SIGSEGV)}},
    {"killed 143 -: ended by signal 15 from kill or delete", .facts = {DIED_OF(SIGTERM), BY_KILL(SIGTERM)}},
    {"killed 192 -: ended by signal 64 from kill or delete", .facts = {DIED_OF(64), BY_KILL(64)}},

    /* The workload outlived what `kill` sent. */
    {"signaled 139 -: ended by signal 11", .facts = {DIED_OF(SIGSEGV), BY_KILL(SIGTERM)}},
    {"exited 143 -: exited with status 143", .facts = {EXITED(143), BY_KILL(SIGTERM)}},

    /* Before the start, a status above 128 is init's answer to a signal. */
    {"killed 143 -: ended by signal 15 from kill or delete", .facts = {.status = 143, BY_KILL(SIGTERM)}},
    {"signaled 255 -: ended by signal 127", .facts = {.status = 255, .signals_from_kill = UINT64_MAX}},

    {"wall-time 137 limits.wallTime: wall time limit of 2s reached", .facts = {DIED_OF(SIGKILL)},
     .stopped_by = {true, LIMIT_WALL_TIME}},
    {"cpu-time 137 limits.cpuTime: CPU time limit of 2s reached", .facts = {DIED_OF(SIGKILL)},
     .stopped_by = {true, LIMIT_CPU_TIME}},
    {"memory 137 limits.memory: memory limit of 1MiB reached", .facts = {DIED_OF(SIGKILL)},
     .stopped_by = {true, LIMIT_MEMORY}},
    {"output 137 limits.output: output limit of 1MiB reached", .facts = {DIED_OF(SIGKILL)},
     .stopped_by = {true, LIMIT_OUTPUT}},
    {"scratch 137 limits.scratch: scratch limit of 1MiB reached", .facts = {DIED_OF(SIGKILL)},
     .stopped_by = {true, LIMIT_SCRATCH}},
    {"scratch 137 limits.scratchFiles: scratch file limit of 100 reached", .facts = {DIED_OF(SIGKILL)},
     .stopped_by = {true, LIMIT_SCRATCH_FILES}},
    {"scratch 137 limits.scratch: the disk is full",
     .facts = {DIED_OF(SIGKILL), .stop_reason = "the disk is full"}, .stopped_by = {true, LIMIT_SCRATCH}},

    /* The warden's kill came too late, or came first. */
    {"exited 0 -: exited with status 0", .facts = {EXITED(0)}, .stopped_by = {true, LIMIT_WALL_TIME}},
    {"wall-time 137 limits.wallTime: wall time limit of 2s reached",
     .facts = {DIED_OF(SIGKILL), BY_KILL(SIGKILL), .out_of_memory = true},
     .stopped_by = {true, LIMIT_WALL_TIME}},

    {"memory 137 limits.memory: memory limit of 1MiB reached", .facts = {EXITED(137), .out_of_memory = true}},
    {"memory 137 -: killed by the kernel for lack of memory",
     .facts = {DIED_OF(SIGKILL), .out_of_memory = true}, .unlimited = true},
    {"killed 137 -: ended by signal 9 from kill or delete",
     .facts = {DIED_OF(SIGKILL), BY_KILL(SIGKILL), .out_of_memory = true}},

    {"output 137 limits.output: output limit of 1MiB reached", .facts = {EXITED(0), .output_cut = true}},
    {"killed 143 -: ended by signal 15 from kill or delete",
     .facts = {DIED_OF(SIGTERM), BY_KILL(SIGTERM), .output_cut = true}},

    {"timeout 137 -: its timeout of 1s ran out",
     .facts = {DIED_OF(SIGKILL), .out_of_memory = true,
               .stated = {ENDING_TIMEOUT, "its timeout of 1s ran out"}}},
    {"failed 1 backend: runsc died", .facts = {EXITED(1), .breakdown = "runsc died"}},
    {"killed 137 -: ended by signal 9 from kill or delete",
     .facts = {EXITED(137), BY_KILL(SIGKILL), .breakdown = "runsc died"}},

    {"lost 137 -: the warden's watchdog died", .facts = {DIED_OF(SIGKILL), .lost_watchdog = true}},
    {"exited 3 -: exited with status 3", .facts = {EXITED(3), .lost_watchdog = true}},

    {"failed 1 -: a hook failed", .facts = {DIED_OF(SIGKILL), .failure = "a hook failed"},
     .stopped_by = {true, LIMIT_WALL_TIME}},
    {"failed 255 -: no exec", .facts = {EXITED(255), .failure = "no exec"}},
};

TEST(an_ending_is_named_after_its_first_cause)
{
    FOR_EACH_IN_ARRAY (row, rows) {
        struct ending_facts facts = row->facts;
        struct outcome outcome = {0};

        facts.stopped_by = row->stopped_by.set ? (enum limit)row->stopped_by.value : LIMITS;
        FOR_EACH_IN_ARRAY (limit, facts.limits)
            *limit = row->unlimited ? NO_LIMIT : 1 << 20;
        facts.limits[LIMIT_WALL_TIME] = facts.limits[LIMIT_CPU_TIME] = 2000;
        facts.limits[LIMIT_SCRATCH_FILES] = 100;
        ending_name(&arena, &facts, &outcome);
        assert_string_equal(arena_format(&arena, "%s %d %s: %s", name_of(ending_names, (int)outcome.ending),
                                         (int)outcome.exit_code.value, outcome.key ? outcome.key : "-",
                                         outcome.reason),
                            row->expected);
    }
}

SUITE(endings, CASE(an_ending_is_named_after_its_first_cause));
