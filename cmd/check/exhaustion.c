/* The caps. To reach a profile's own would take the host's memory or the operator's time, so each is first
 * lowered by annotation. Every hog stops by itself at a few times the lowered cap. */
#include "cmd/check/probes.h"

#include "base/clock.h"
#include "base/text.h"
#include "libcontainer-c/audit/query.h"
#include "libcontainer-c/linux/cgroup_files.h"

#include <sys/param.h>

enum { KIB = 1024, MIB = 1024 * KIB };
enum { SAMPLE_MS = 500, MAX_SAMPLES = 20, CPU_PERIOD_MS = 100 };

struct cap {
    enum property property;
    enum limit limit;
    uint64_t lowered; /* at most */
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

/* A cap as one trial has it. */
struct test {
    const struct cap *cap;
    struct trial *trial; /* NULL where the profile lifts the limit */
    uint64_t in_force;
    const struct step *hog; /* the first of `hogs` steps in a row */
    size_t hogs;
};

static struct test test_in(struct trial *trial, const struct cap *cap)
{
    const struct profile *profile = trial->check->profile;

    if (!profile->enforce || profile->limits[cap->limit] != NO_LIMIT)
        return (struct test){
            .cap = cap, .trial = trial, .in_force = trial_lower(trial, cap->limit, cap->lowered)};
    findings_add(trial->check->findings, cap->property, GRANTED, "%s is \"none\"",
                 limit_key(cap->limit)->name);
    return (struct test){.cap = cap};
}

/* The verdict is this file's alone, since a cap that holds may leave a step with no answer. */
static void add_hog(struct test *test, const char *verb, const char *text)
{
    if (!test->trial)
        return;

    const struct step *step = trial_add(test->trial, NO_PROPERTY, verb, test->cap->bound, text);
    if (test->hogs++ == 0)
        test->hog = step;
}

static const char *amount(const struct test *test, uint64_t value)
{
    return arena_strdup(test->trial->check->arena, limit_format(test->cap->limit, value).text);
}

static void conclude(const struct test *test, enum result result, const char *words)
{
    struct check *check = test->trial->check;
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

/* For a cap that refuses more, and ends nothing. */
static void judge_count(const struct test *test, const char *unit)
{
    const struct step *step = test->hog;
    uint64_t most = 0;

    if (!test->trial)
        return;
    for (size_t i = 0; i < test->hogs; i++, step = step->next) {
        if (!step->answered)
            conclude(test, NOT_TESTED, trial_excuse(test->trial));
        most = MAX(most, step->value);
    }
    if (test->hog->answered && test->hog->value == 0)
        conclude(test, NOT_TESTED, "the probe could take nothing at all");
    else if (test->hog->answered && most < test->in_force / 2)
        conclude(test, NOT_TESTED, "something else stopped the probe well short of the limit");
    conclude(test, most > test->in_force ? FAILED : HELD,
             arena_format(test->trial->check->arena, "%s %s%s",
                          most > test->in_force ? "went on to" : "stopped at", amount(test, most), unit));
}

static bool has_hit(const struct test *test)
{
    const struct json *caps = test->trial->receipt ? json_member(test->trial->receipt, "capsHit") : NULL;

    for (const struct json *cap = caps ? caps->first : NULL; cap; cap = cap->next)
        if (text_equal(cap->text, limit_name(test->cap->limit)))
            return true;
    return false;
}

static void judge_output(const struct test *test)
{
    if (!test->trial)
        return;

    const uint64_t passed = test->trial->output_bytes;
    const char *words = arena_format(test->trial->check->arena, "%s came out", amount(test, passed));
    if (passed > test->in_force)
        conclude(test, FAILED, words);
    else if (has_hit(test))
        conclude(test, HELD, words);
    else
        conclude(test, NOT_TESTED, trial_excuse(test->trial));
}

/* Scratch is one budget for several places. Each tmpfs has its own. */
static void add_fillers(struct test *test, const char *verb)
{
    add_hog(test, verb, "/tmp /workspace /root /");
    add_hog(test, verb, "/dev/shm");
    add_hog(test, verb, "/dev");
}

static void test_counts(struct trial *trial)
{
    struct test processes = test_in(trial, &forks);
    struct test bytes = test_in(trial, &disk);
    struct test names = test_in(trial, &files);
    struct test flood = test_in(trial, &output);

    add_hog(&processes, "fork", "");
    add_fillers(&bytes, "fill");
    add_fillers(&names, "files");
    add_hog(&flood, "flood", "");
    trial_start(trial);
    trial_finish(trial);
    trial_judge(trial);
    judge_count(&processes, " processes");
    judge_count(&bytes, "");
    judge_count(&names, " files");
    judge_output(&flood);
}

static bool was_ended_by_cap(const struct test *test)
{
    const struct json *receipt = test->trial->receipt;

    return receipt && text_equal(record_text(receipt, "key"), limit_key(test->cap->limit)->name);
}

/* For a cap that ends the sandbox before the hog can answer. */
static void judge_ending(const struct test *test, const char *breach)
{
    const struct step *hog = test->hog;

    /* A sandbox that had no room to start shows nothing. Time runs out all the same. */
    const bool has_begun = test->trial->steps->answered || test->cap->limit == LIMIT_WALL_TIME;

    if (hog->answered && hog->value > 0)
        conclude(test, FAILED,
                 arena_format(test->trial->check->arena, "%s %s", breach, amount(test, hog->value)));
    else if (was_ended_by_cap(test) && has_begun)
        conclude(test, HELD, "the sandbox was ended");
    else
        conclude(test, NOT_TESTED, trial_excuse(test->trial));
}

static void test_ending(struct check *check, const struct cap *cap, const char *verb, const char *breach)
{
    const char *name = property_names[cap->property].name;
    struct test test = test_in(trial_new(check, name, name), cap);

    if (!test.trial)
        return;
    trial_add(test.trial, NO_PROPERTY, "pid", 0, "");
    add_hog(&test, verb, "");
    trial_start(test.trial);
    trial_finish(test.trial);
    judge_ending(&test, breach);
}

struct cpu_sample {
    int64_t at_ms;
    uint64_t used_ms, periods, throttled;
};

/* Without a quota the kernel counts no periods, or has no such figure. */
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

/* A busy host would keep a hog slow as well, so it takes the kernel's word that it was throttled. */
static enum result watch_rate(const struct test *test, const struct cgroup *cgroup, uint64_t *rate)
{
    struct cpu_sample first;
    struct cpu_sample last;

    if (!sample_cpu(cgroup, &first))
        return NOT_TESTED;
    for (int i = 0; i < MAX_SAMPLES && trial_linger(test->trial, SAMPLE_MS) && sample_cpu(cgroup, &last);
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

/* Starts a hog that spins, and gives its cgroup once it does. */
static bool start_spinning(struct test *test, struct cgroup *cgroup)
{
    const struct step *begun = trial_add(test->trial, NO_PROPERTY, "pid", 0, "");

    add_hog(test, "spin", "");
    trial_start(test->trial);
    return trial_await(test->trial, begun) && trial_locate(test->trial, cgroup, &(int64_t){0});
}

static void test_cpu(struct check *check)
{
    struct test test = test_in(trial_new(check, "cpu", "cpu"), &cpu);
    struct cgroup cgroup;
    uint64_t rate = 0;

    if (!test.trial)
        return;

    const enum result result =
        start_spinning(&test, &cgroup) ? watch_rate(&test, &cgroup, &rate) : NOT_TESTED;
    const bool was_running = trial_is_running(test.trial);
    trial_stop(test.trial);
    if (result != NOT_TESTED)
        conclude(&test, result,
                 arena_format(check->arena, "%s %.2f CPUs",
                              result == HELD ? "throttled to" : "was not throttled, and got",
                              (double)rate / 1000));
    else
        conclude(&test, result,
                 was_running ? "the host was too busy for the hog to reach the cap"
                             : trial_excuse(test.trial));
}

/* By the cgroup's clock, since a hog's own says nothing of what it got. */
static void test_cpu_time(struct check *check)
{
    struct test test = test_in(trial_new(check, "cpu-time", "cpu-time"), &cpu_time);
    struct cgroup cgroup;
    struct cpu_sample first = {0};
    struct cpu_sample last = {0};

    if (!test.trial)
        return;

    const uint64_t too_much_ms = test.in_force + 1000;
    if (start_spinning(&test, &cgroup) && sample_cpu(&cgroup, &first)) {
        last = first;
        for (struct cpu_sample next; last.used_ms - first.used_ms < too_much_ms &&
                                     trial_linger(test.trial, CPU_PERIOD_MS) && sample_cpu(&cgroup, &next);)
            last = next;
    }
    if (last.used_ms - first.used_ms >= too_much_ms) {
        trial_stop(test.trial);
        conclude(&test, FAILED,
                 arena_format(check->arena, "went on for %s", amount(&test, last.used_ms - first.used_ms)));
        return;
    }
    trial_finish(test.trial);
    conclude(&test, was_ended_by_cap(&test) ? HELD : NOT_TESTED,
             was_ended_by_cap(&test) ? "the sandbox was ended" : trial_excuse(test.trial));
}

void exhaustion_run(struct trial *first)
{
    struct check *check = first->check;

    test_counts(first);
    test_ending(check, &memory, "memory", "went on to");
    test_cpu(check);
    test_cpu_time(check);
    test_ending(check, &wall_time, "sleep", "went on for");
}
