/* A test run is one sandbox, started as `runcage run` would start it, in which the probe takes a list of
 * steps. */
#pragma once

#include "cmd/check/check.h"
#include "libcontainer-c/linux/cgroup.h"

struct step {
    struct step *next;
    enum property property; /* counts as not tested unless the probe answers */
    const char *breach;     /* what a value other than 0 means; NULL if it means nothing by itself */
    const char *grant;      /* the policy key that allows the breach; NULL if none does */

    bool answered;
    uint64_t value;
    const char *note;
};

struct test_run {
    struct check *check;
    const char *name;
    const char *purpose; /* what the run tests, as the progress line on stderr says it */
    const struct admission *rules;
    bool linked; /* whether its network namespace has a veth to the servers */
    struct step *steps, *last_step;
    pair_list annotations;

    const char *id;
    string_list args;
    int warden; /* a pidfd; -1 unless it is running */
    int input, streams[2];
    struct line {
        char text[1024];
        size_t length;
    } lines[2];
    uint64_t output_bytes;
    const char *trouble;        /* why the run stopped early, as far as is known; may be NULL */
    const struct json *receipt; /* set once the run has ended; NULL if the run left no receipt */
};

struct test_run *test_run_new(struct check *check, const char *name, const char *purpose);
struct step *test_run_add(struct test_run *run, enum property property, const char *verb, uint64_t number,
                          const char *text);

/* Lowers a limit by annotation, unless the profile's is as low. Returns what should then be in force. */
uint64_t test_run_lower(struct test_run *run, enum limit limit, uint64_t most);

/* If the sandbox cannot start, the run counts as ended, and `trouble` says why. */
void test_run_start(struct test_run *run);

/* test_run_await waits for a step's answer, and test_run_linger for `ms` milliseconds. Both keep the servers
 * answering, and return false if the sandbox ends or the check is interrupted first. */
bool test_run_await(struct test_run *run, const struct step *step);
bool test_run_linger(struct test_run *run, int64_t ms);

/* Gives the cgroup and init's pid of a sandbox that is running. */
MUST_CHECK bool test_run_locate(const struct test_run *run, struct cgroup *cgroup, int64_t *pid);

/* Both end the run and delete its container. test_run_finish lets the probe finish its steps, and
 * test_run_stop kills the probe. */
void test_run_finish(struct test_run *run);
void test_run_stop(struct test_run *run);

/* Returns the reason why a step has no answer. */
const char *test_run_why_unanswered(const struct test_run *run);

/* Notes the breaches that the probe has reported, and the steps that it has not answered. */
void test_run_judge(const struct test_run *run);
