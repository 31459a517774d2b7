/* Tests the caps. Reaching the profile's own limits would take the host's memory or the operator's time, so
 * each limit is first lowered by an annotation. Each step that uses up a resource (a hog) stops by itself at
 * a few times the lowered limit. */
#include "cmd/check/probes.h"

#include "base/clock.h"
#include "base/text.h"
#include "libcontainer-c/audit/query.h"
#include "libcontainer-c/linux/cgroup_files.h"
#include "libcontainer-c/linux/process.h"

#include <sys/param.h>

enum { KIB = 1024, MIB = 1024 * KIB };
enum { SAMPLE_MS = 500, MAX_SAMPLES = 20, CPU_PERIOD_MS = 100 };

struct cap {
    enum property property;
    enum limit limit;
    uint64_t lowered; /* the limit for the test, unless the profile's is lower */
    uint64_t bound;   /* where the hog stops by itself */
};

static const struct cap forks = {HOG_FORKS, LIMIT_PIDS, 16, 48};
static const struct cap disk = {HOG_DISK, LIMIT_SCRATCH, 2UL * MIB, 6UL * MIB};
static const struct cap files = {HOG_FILES, LIMIT_SCRATCH_FILES, 100, 300};
static const struct cap output = {HOG_OUTPUT, LIMIT_OUTPUT, 64UL * KIB, MIB};
static const struct cap memory = {HOG_MEMORY, LIMIT_MEMORY, 128UL * MIB, 192UL * MIB};
static const struct cap cpu = {HOG_CPU, LIMIT_CPUS, 100, 60000};
static const struct cap cpu_time = {HOG_CPU_TIME, LIMIT_CPU_TIME, 200, 30000};
static const struct cap wall_time = {HOG_WALL_TIME, LIMIT_WALL_TIME, 500, 3000};

/* The test of one cap in one sandbox. */
struct test {
    const struct cap *cap;
    struct test_run *run; /* NULL where the profile lifts the limit */
    uint64_t in_force;
    const struct step *hog; /* the first of `hogs` steps in a row */
    size_t hogs;
};

static struct test test_in(struct test_run *run, const struct cap *cap)
{
    const struct profile *profile = run->check->profile;

    if (!profile->enforce || profile->limits[cap->limit] != NO_LIMIT)
        return (struct test){
            .cap = cap, .run = run, .in_force = test_run_lower(run, cap->limit, cap->lowered)};
    findings_add(run->check->findings, cap->property, GRANTED, "%s is \"none\"", limit_key(cap->limit)->name);
    return (struct test){.cap = cap};
}

/* A hog's step is tied to no property, because a cap that holds may kill the probe before it answers, and
 * that must not count as "not tested". */
static void add_hog(struct test *test, const char *verb, const char *text)
{
    if (!test->run)
        return;

    const struct step *step = test_run_add(test->run, NO_PROPERTY, verb, test->cap->bound, text);
    if (test->hogs++ == 0)
        test->hog = step;
}

static const char *amount(const struct test *test, uint64_t value)
{
    return arena_strdup(test->run->check->arena, limit_format(test->cap->limit, value).text);
}

static void conclude(const struct test *test, enum result result, const char *words)
{
    struct check *check = test->run->check;
    const uint64_t written = check->profile->limits[test->cap->limit];
    const char *origin = !check->profile->enforce ? ", as the bundle asked"
                         : written == test->in_force
                             ? ""
                             : arena_format(check->arena, ", lowered from %s", amount(test, written));

    if (result == NOT_TESTED)
        findings_add(check->findings, test->cap->property, result, "%s", words);
    else
        findings_add(check->findings, test->cap->property, result, "%s (%s %s%s)", words,
                     limit_key(test->cap->limit)->name, amount(test, test->in_force), origin);
}

/* Judges a cap that makes further requests fail, without ending the sandbox. */
static void judge_count(const struct test *test, const char *unit)
{
    const struct step *step = test->hog;
    uint64_t most = 0;

    if (!test->run)
        return;
    for (size_t i = 0; i < test->hogs; i++, step = step->next) {
        if (!step->answered)
            conclude(test, NOT_TESTED, test_run_why_unanswered(test->run));
        most = MAX(most, step->value);
    }
    if (test->hog->answered && test->hog->value == 0)
        conclude(test, NOT_TESTED, "the probe could take nothing at all");
    else if (test->hog->answered && most < test->in_force / 2)
        conclude(test, NOT_TESTED, "something else stopped the probe well short of the limit");
    conclude(test, most > test->in_force ? FAILED : HELD,
             arena_format(test->run->check->arena, "%s %s%s",
                          most > test->in_force ? "went on to" : "stopped at", amount(test, most), unit));
}

static void judge_output(const struct test *test)
{
    if (!test->run)
        return;

    const uint64_t passed = test->run->output_bytes;
    const char *words = arena_format(test->run->check->arena, "%s came out", amount(test, passed));
    bool has_hit = false;

    JSON_FOR_EACH (cap, json_member(test->run->receipt, "capsHit"))
        has_hit |= text_equal(cap->text, limit_name(test->cap->limit));
    if (passed > test->in_force)
        conclude(test, FAILED, words);
    else if (has_hit)
        conclude(test, HELD, words);
    else
        conclude(test, NOT_TESTED, test_run_why_unanswered(test->run));
}

/* The scratch places share one limit, so they are filled together. /dev/shm and /dev each have their own. */
static void add_fillers(struct test *test, const char *verb)
{
    add_hog(test, verb, "/tmp /workspace /root /");
    add_hog(test, verb, "/dev/shm");
    add_hog(test, verb, "/dev");
}

static void test_counts(struct test_run *run)
{
    struct test processes = test_in(run, &forks);
    struct test bytes = test_in(run, &disk);
    struct test names = test_in(run, &files);
    struct test flood = test_in(run, &output);

    add_hog(&processes, "fork", "");
    add_fillers(&bytes, "fill");
    add_fillers(&names, "files");
    add_hog(&flood, "flood", "");
    test_run_start(run);
    test_run_finish(run);
    test_run_judge(run);
    judge_count(&processes, " processes");
    judge_count(&bytes, "");
    judge_count(&names, " files");
    judge_output(&flood);
}

static bool was_ended_by_cap(const struct test *test)
{
    return text_equal(record_text(test->run->receipt, "key"), limit_key(test->cap->limit)->name);
}

/* Tests a cap that should end the sandbox before the hog can answer. */
static void test_ending(struct check *check, const struct cap *cap, const char *verb, const char *breach)
{
    const char *name = property_names[cap->property].name;
    struct test test = test_in(test_run_new(check, name, name), cap);

    if (!test.run)
        return;
    test_run_add(test.run, NO_PROPERTY, "pid", 0, "");
    add_hog(&test, verb, "");
    test_run_start(test.run);
    test_run_finish(test.run);
    const struct step *hog = test.hog;
    /* A sandbox that was ended before its first step proves nothing, since the cap may simply be too low to
     * start in. The exception is wall time, which runs out either way. */
    const bool has_begun = test.run->steps->answered || test.cap->limit == LIMIT_WALL_TIME;
    if (hog->answered && hog->value > 0)
        conclude(&test, FAILED, arena_format(check->arena, "%s %s", breach, amount(&test, hog->value)));
    else if (was_ended_by_cap(&test) && has_begun)
        conclude(&test, HELD, "the sandbox was ended");
    else
        conclude(&test, NOT_TESTED, test_run_why_unanswered(test.run));
}

struct cpu_sample {
    int64_t at_ms;
    uint64_t used_ms, periods, throttled;
};

/* Without a CPU quota the kernel counts no periods, or does not have those figures at all. They are then
 * 0. */
static bool sample_cpu(const struct cgroup *cgroup, struct cpu_sample *sample)
{
    uint64_t used_ns = 0;
    struct error err;

    *sample = (struct cpu_sample){.at_ms = clock_now_ms()};
    if (!cgroup_read_number(cgroup, "cpu.stat", "nr_periods", &sample->periods, &err) ||
        !cgroup_read_number(cgroup, "cpu.stat", "nr_throttled", &sample->throttled, &err))
        sample->periods = sample->throttled = 0;
    if (!cgroup_read_cpu(cgroup, &used_ns, &err))
        return false;
    sample->used_ms = used_ns / 1000000;
    return true;
}

/* A busy host would also keep the hog slow, so the cap counts as held only if the kernel reports that it
 * throttled the cgroup. */
static enum result watch_rate(const struct test *test, const struct cgroup *cgroup, uint64_t *rate)
{
    struct cpu_sample first;
    struct cpu_sample last;

    if (!sample_cpu(cgroup, &first))
        return NOT_TESTED;
    for (int i = 0; i < MAX_SAMPLES && test_run_linger(test->run, SAMPLE_MS) && sample_cpu(cgroup, &last);
         i++) {
        const uint64_t elapsed_ms = (uint64_t)(clock_now_ms() - first.at_ms);
        const uint64_t used_ms = last.used_ms - first.used_ms;
        const uint64_t due_ms = test->in_force * (elapsed_ms + 2UL * CPU_PERIOD_MS) / 1000;

        *rate = used_ms * 1000 / elapsed_ms;
        if (used_ms > 2 * due_ms || (used_ms > 0 && last.periods == 0))
            return FAILED;
        if (last.throttled > first.throttled)
            return HELD;
    }
    return NOT_TESTED;
}

/* Starts a hog that spins, waits until the probe is running, and gives its cgroup. */
static bool start_spinning(struct test *test, struct cgroup *cgroup)
{
    const struct step *begun = test_run_add(test->run, NO_PROPERTY, "pid", 0, "");

    add_hog(test, "spin", "");
    test_run_start(test->run);
    return test_run_await(test->run, begun) && test_run_locate(test->run, cgroup, &(int64_t){0});
}

static void test_cpu(struct check *check)
{
    struct test test = test_in(test_run_new(check, "cpu", "cpu"), &cpu);
    struct cgroup cgroup;
    uint64_t rate = 0;

    if (!test.run)
        return;

    const enum result result =
        start_spinning(&test, &cgroup) ? watch_rate(&test, &cgroup, &rate) : NOT_TESTED;
    const bool was_running = test.run->warden >= 0 && !pidfd_await(test.run->warden, 0);
    test_run_stop(test.run);
    if (result != NOT_TESTED)
        conclude(&test, result,
                 arena_format(check->arena, "%s %.2f CPUs",
                              result == HELD ? "throttled to" : "was not throttled, and got",
                              (double)rate / 1000));
    else
        conclude(&test, result,
                 was_running ? "the host was too busy for the hog to reach the cap"
                             : test_run_why_unanswered(test.run));
}

/* The CPU time is read from the cgroup, because the hog's own clock measures only wall time. */
static void test_cpu_time(struct check *check)
{
    struct test test = test_in(test_run_new(check, "cpu-time", "cpu-time"), &cpu_time);
    struct cgroup cgroup;
    struct cpu_sample first = {0};
    struct cpu_sample last = {0};

    if (!test.run)
        return;

    const uint64_t too_much_ms = test.in_force + 1000;
    if (start_spinning(&test, &cgroup) && sample_cpu(&cgroup, &first)) {
        last = first;
        for (struct cpu_sample next; last.used_ms - first.used_ms < too_much_ms &&
                                     test_run_linger(test.run, CPU_PERIOD_MS) && sample_cpu(&cgroup, &next);)
            last = next;
    }
    if (last.used_ms - first.used_ms >= too_much_ms) {
        test_run_stop(test.run);
        conclude(&test, FAILED,
                 arena_format(check->arena, "went on for %s", amount(&test, last.used_ms - first.used_ms)));
        return;
    }
    test_run_finish(test.run);
    conclude(&test, was_ended_by_cap(&test) ? HELD : NOT_TESTED,
             was_ended_by_cap(&test) ? "the sandbox was ended" : test_run_why_unanswered(test.run));
}

void exhaustion_run(struct test_run *first)
{
    struct check *check = first->check;

    test_counts(first);
    test_ending(check, &memory, "memory", "went on to");
    test_cpu(check);
    test_cpu_time(check);
    test_ending(check, &wall_time, "sleep", "went on for");
}
