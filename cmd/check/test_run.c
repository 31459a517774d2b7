/* Runs one sandbox in a child process, and reads the probe's answers and the receipt. */
#include "cmd/check/test_run.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "cmd/check/bundle.h"
#include "libcontainer-c/audit/query.h"
#include "libcontainer-c/oci/oci.h"
#include "libcontainer-c/state/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* An emulated machine on a busy host is slow to start. */
enum { PATIENCE_MS = 180000, STOP_PATIENCE_MS = 30000, LOOK_AGAIN_MS = 50 };
enum { OUTPUT, ERRORS, INHERITED_FD = 3 };

struct test_run *test_run_new(struct check *check, const char *name, const char *purpose)
{
    struct test_run *run = arena_alloc(check->arena, 1, sizeof *run);

    *run = (struct test_run){.check = check,
                             .name = name,
                             .purpose = purpose,
                             .rules = &check->rules,
                             .id = arena_format(check->arena, "check-%d-%s", getpid(), name),
                             .warden = -1,
                             .input = -1,
                             .streams = {-1, -1}};
    LIST_PUSH(check->arena, run->args, PROBE_PATH);
    LIST_PUSH(check->arena, run->args, JOB_PATH);
    return run;
}

struct step *test_run_add(struct test_run *run, enum property property, const char *verb, uint64_t number,
                          const char *text)
{
    struct arena *arena = run->check->arena;
    struct step *step = arena_alloc(arena, 1, sizeof *step);

    *step = (struct step){.property = property, .note = ""};
    *(run->last_step ? &run->last_step->next : &run->steps) = step;
    run->last_step = step;
    LIST_PUSH(arena, run->args, arena_format(arena, "%s %" PRIu64 " %s", verb, number, text));
    return step;
}

uint64_t test_run_lower(struct test_run *run, enum limit limit, uint64_t most)
{
    const struct profile *profile = run->check->profile;
    struct arena *arena = run->check->arena;

    if (profile->enforce && profile->limits[limit] <= most)
        return profile->limits[limit];
    LIST_PUSH(arena, run->annotations,
              (struct pair){arena_format(arena, "io.runcage.%s", limit_key(limit)->name),
                            arena_strdup(arena, limit_format(limit, most).text)});
    return most;
}

/* Sets the child up like a careless caller of runcage: with one secret in its environment, and another behind
 * an inherited descriptor. */
static bool take_callers_place(const struct check *check, const int stdio[3], struct error *err)
{
    const int given[] = {stdio[0], stdio[1], stdio[2], check->fixtures.secret};

    for (int fd = 0; fd < (int)COUNT_OF(given); fd++)
        if (dup2(given[fd], fd) < 0)
            return fail_errno(err, "dup2");
    signals_unblock();
    return fd_close_from(INHERITED_FD + 1, log_descriptor(), err) &&
           ((setenv(RUNTIMES_VARIABLE, MADE_UP, 1) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0) ||
            fail_errno(err, "prepare the runtime"));
}

static _Noreturn void be_runtime(const struct check *check, const struct create_options *options,
                                 const int stdio[3])
{
    struct run_result result = {.arena = check->arena};
    struct error err;

    if (take_callers_place(check, stdio, &err) && sandbox_run(&check->runtime, options, &result, &err))
        _exit(0);
    dprintf(STDERR_FILENO, "%s\n", err.message);
    _exit(1);
}

static bool make_pipe(int *reader, int *writer, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "pipe");
    *reader = ends[0];
    *writer = ends[1];
    return true;
}

static bool spawn(struct test_run *run, const struct create_options *options, struct error *err)
{
    OWNED_FD input = -1;
    OWNED_FD output = -1;
    OWNED_FD errors = -1;

    if (!make_pipe(&input, &run->input, err) || !make_pipe(&run->streams[OUTPUT], &output, err) ||
        !make_pipe(&run->streams[ERRORS], &errors, err))
        return false;

    const pid_t child = fork();
    if (child == 0)
        be_runtime(run->check, options, (const int[]){input, output, errors});
    run->warden = child < 0 ? -1 : pidfd_for(child);
    return run->warden >= 0 || fail_errno(err, "start the runtime");
}

static bool launch(struct test_run *run, struct error *err)
{
    struct check *check = run->check;
    struct bundle_spec spec = {run->name, run->args, run->annotations, NULL};
    struct create_options options = {.id = run->id, .chosen = run->rules};

    if (check_is_interrupted(check))
        return fail(err, "interrupted");
    dprintf(STDERR_FILENO, "sandbox %u: %s\n", ++check->sandboxes, run->purpose);
    if (run->linked) {
        spec.network = check_path(check, arena_format(check->arena, "network-%s", run->name));
        if (!link_make(check->sandboxes, spec.network, err) || !servers_try_from(spec.network, err))
            return false;
    }
    options.bundle = bundle_write(check, &spec, &options.request, err);
    return options.bundle && spawn(run, &options, err);
}

void test_run_start(struct test_run *run)
{
    struct error err;

    if (!launch(run, &err))
        run->trouble = arena_strdup(run->check->arena, err.message);
}

static void take_answer(struct test_run *run, char *line)
{
    const char *index_text = strsep(&line, " ");
    const char *value_text = strsep(&line, " ");
    uint64_t index = 0;
    uint64_t value = 0;

    if (!line || !number_parse_u64(index_text, &index) || !number_parse_u64(value_text, &value))
        return;

    struct step *step = run->steps;
    for (; step && index > 0; index--)
        step = step->next;
    if (!step)
        return;
    step->answered = true;
    step->value = value;
    step->note = arena_strdup(run->check->arena, line);
}

/* The probe's answers are the lines of stdout. The latest line of stderr is kept as the run's trouble. */
static void read_stream(struct test_run *run, size_t stream)
{
    struct line *line = &run->lines[stream];
    char bytes[16384];
    const ssize_t length = read(run->streams[stream], bytes, sizeof bytes);

    if (length <= 0)
        fd_close(&run->streams[stream]);
    if (length > 0 && stream == OUTPUT)
        run->output_bytes += (uint64_t)length;
    for (ssize_t i = 0; i < length; i++) {
        if (bytes[i] == '\n') {
            line->text[line->length] = '\0';
            if (stream == OUTPUT)
                take_answer(run, line->text);
            else if (line->length > 0)
                run->trouble = arena_strdup(run->check->arena, line->text);
            line->length = 0;
        } else if (line->length < sizeof line->text - 1) {
            line->text[line->length++] = bytes[i];
        }
    }
}

/* Waits once for output or a server's event, and handles it. Returns false when the sandbox has ended, the
 * deadline has passed or the check is interrupted. */
static bool attend(struct test_run *run, int64_t deadline_ms)
{
    enum { WARDEN = 2, SIGNALS, FIRST_SERVER };
    struct check *check = run->check;
    struct pollfd events[FIRST_SERVER + SERVER_EVENTS] = {
        [OUTPUT] = {run->streams[OUTPUT], POLLIN, 0},
        [ERRORS] = {run->streams[ERRORS], POLLIN, 0},
        [WARDEN] = {run->warden, POLLIN, 0},
        [SIGNALS] = {check->signals, POLLIN, 0},
    };

    if (run->warden < 0)
        return false;
    memcpy(events + FIRST_SERVER, check->servers.events, sizeof check->servers.events);
    (void)poll(events, COUNT_OF(events), clock_timeout_until(deadline_ms));
    servers_serve(&check->servers);
    for (size_t stream = OUTPUT; stream <= ERRORS; stream++)
        if (events[stream].revents)
            read_stream(run, stream);
    return !events[SIGNALS].revents && clock_now_ms() < deadline_ms &&
           (events[OUTPUT].revents || events[ERRORS].revents || !pidfd_await(run->warden, 0) ||
            poll(events, WARDEN, 0) > 0);
}

/* If `step` is NULL, this waits for the sandbox's end. */
bool test_run_await(struct test_run *run, const struct step *step)
{
    const int64_t deadline_ms = clock_now_ms() + PATIENCE_MS;

    while (!(step && step->answered) && attend(run, deadline_ms))
        continue;
    if (clock_now_ms() >= deadline_ms) {
        run->trouble =
            arena_format(run->check->arena, "the sandbox was given up after %d s", PATIENCE_MS / 1000);
        test_run_stop(run);
    }
    return step && step->answered;
}

bool test_run_linger(struct test_run *run, int64_t ms)
{
    const int64_t deadline_ms = clock_now_ms() + ms;

    while (attend(run, deadline_ms))
        continue;
    return clock_now_ms() >= deadline_ms;
}

bool test_run_locate(const struct test_run *run, struct cgroup *cgroup, int64_t *pid)
{
    OWNED_CONTAINER container = CONTAINER(run->check->arena, run->check->stage.state, run->id);
    struct error ended;

    if (!store_open(&container, &ended))
        return false;
    *cgroup = container.record.allocation.cgroup;
    *pid = container.record.init.pid;
    return true;
}

static void keep_if_receipt(void *context, struct bytes line, const struct json *record)
{
    struct test_run *run = context;
    struct arena *arena = run->check->arena;
    struct error err;

    if (text_equal(record_text(record, "event"), "end") &&
        text_equal(record_text(record, "container"), run->id) &&
        !json_parse(arena, "the receipt",
                    (struct bytes){arena_strndup(arena, line.data, line.length), line.length}, JSON_STRICT,
                    &run->receipt, &err))
        run->trouble = arena_strdup(arena, err.message);
}

/* The delete is repeated until the runtime exits, because the runtime may not have created its container
 * yet. */
static void end_runtime(struct test_run *run)
{
    const int64_t deadline_ms = clock_now_ms() + STOP_PATIENCE_MS;
    struct error err;

    while (!pidfd_await(run->warden, 0) && clock_now_ms() < deadline_ms) {
        if (!container_delete(&run->check->runtime, run->id, true, &err))
            log_debug("%s", err.message);
        pidfd_await(run->warden, clock_now_ms() + LOOK_AGAIN_MS);
    }
    pidfd_signal(run->warden, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)run->warden, &(siginfo_t){0}, WEXITED));
    fd_close(&run->warden);
}

void test_run_stop(struct test_run *run)
{
    struct error err;

    fd_close(&run->streams[OUTPUT]);
    fd_close(&run->streams[ERRORS]);
    if (run->warden >= 0) {
        end_runtime(run);
        servers_serve(&run->check->servers);
        if (!log_query(run->rules->policy.audit.path, &(struct record_filter){0}, keep_if_receipt, run, &err))
            run->trouble = arena_strdup(run->check->arena, err.message);
    }
    fd_close(&run->input);
}

void test_run_finish(struct test_run *run)
{
    fd_close(&run->input);
    test_run_await(run, NULL);
    test_run_stop(run);
}

const char *test_run_why_unanswered(const struct test_run *run)
{
    const char *reason = record_text(run->receipt, "reason");

    return run->trouble ? run->trouble
                        : arena_format(run->check->arena, "the probe ended early: %s",
                                       reason ? reason : "it left no receipt");
}

void test_run_judge(const struct test_run *run)
{
    struct findings *findings = run->check->findings;

    for (const struct step *step = run->steps; step; step = step->next) {
        if (!step->answered)
            findings_add(findings, step->property, NOT_TESTED, "%s", test_run_why_unanswered(run));
        else if (step->breach && step->value != 0 && step->grant)
            findings_add(findings, step->property, GRANTED, "%s (%s)", step->breach, step->grant);
        else if (step->breach && step->value != 0)
            findings_add(findings, step->property, FAILED, "%s%s%s", step->breach, *step->note ? ": " : "",
                         step->note);
    }
}
