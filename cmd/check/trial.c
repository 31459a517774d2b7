#include "cmd/check/trial.h"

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
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* An emulated machine on a busy host is slow to start. */
enum { PATIENCE_MS = 180000, STOP_PATIENCE_MS = 30000, LOOK_AGAIN_MS = 50 };
enum { OUTPUT, ERRORS, INHERITED_FD = 3 };

struct trial *trial_new(struct check *check, const char *name, const char *purpose)
{
    struct trial *trial = arena_alloc(check->arena, 1, sizeof *trial);

    *trial = (struct trial){.check = check,
                            .name = name,
                            .purpose = purpose,
                            .rules = &check->rules,
                            .id = arena_format(check->arena, "check-%d-%s", getpid(), name),
                            .warden = -1,
                            .input = -1,
                            .streams = {-1, -1}};
    LIST_PUSH(check->arena, trial->args, PROBE_PATH);
    LIST_PUSH(check->arena, trial->args, JOB_PATH);
    return trial;
}

struct step *trial_add(struct trial *trial, enum property property, const char *verb, uint64_t number,
                       const char *text)
{
    struct arena *arena = trial->check->arena;
    struct step *step = arena_alloc(arena, 1, sizeof *step);

    *step = (struct step){.property = property, .note = ""};
    *(trial->last_step ? &trial->last_step->next : &trial->steps) = step;
    trial->last_step = step;
    LIST_PUSH(arena, trial->args, arena_format(arena, "%s %" PRIu64 " %s", verb, number, text));
    return step;
}

uint64_t trial_lower(struct trial *trial, enum limit limit, uint64_t most)
{
    const struct profile *profile = trial->check->profile;
    struct arena *arena = trial->check->arena;

    if (profile->enforce && profile->limits[limit] <= most)
        return profile->limits[limit];
    LIST_PUSH(arena, trial->annotations,
              (struct pair){arena_format(arena, "io.runcage.%s", limit_key(limit)->name),
                            arena_strdup(arena, limit_format(limit, most).text)});
    return most;
}

/* As a careless caller would leave it: with a secret in its environment, and one behind a descriptor. */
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

static bool spawn(struct trial *trial, const struct create_options *options, struct error *err)
{
    OWNED_FD input = -1;
    OWNED_FD output = -1;
    OWNED_FD errors = -1;

    if (!make_pipe(&input, &trial->input, err) || !make_pipe(&trial->streams[OUTPUT], &output, err) ||
        !make_pipe(&trial->streams[ERRORS], &errors, err))
        return false;

    const pid_t child = fork();
    if (child == 0)
        be_runtime(trial->check, options, (const int[]){input, output, errors});
    trial->warden = child < 0 ? -1 : pidfd_for(child);
    return trial->warden >= 0 || fail_errno(err, "start the runtime");
}

static bool launch(struct trial *trial, struct error *err)
{
    struct check *check = trial->check;
    struct bundle_order order = {trial->name, trial->args, trial->annotations, NULL};
    struct create_options options = {.id = trial->id, .chosen = trial->rules};

    if (check_is_interrupted(check))
        return fail(err, "interrupted");
    dprintf(STDERR_FILENO, "sandbox %u: %s\n", ++check->sandboxes, trial->purpose);
    if (trial->linked) {
        order.network = check_path(check, arena_format(check->arena, "network-%s", trial->name));
        if (!link_make(check->sandboxes, order.network, err) || !servers_try_from(order.network, err))
            return false;
    }
    options.bundle = bundle_write(check, &order, &options.request, err);
    return options.bundle && spawn(trial, &options, err);
}

void trial_start(struct trial *trial)
{
    struct error err;

    if (!launch(trial, &err))
        trial->trouble = arena_strdup(trial->check->arena, err.message);
}

static void take_answer(struct trial *trial, char *line)
{
    const char *index_text = strsep(&line, " ");
    const char *value_text = strsep(&line, " ");
    uint64_t index = 0;
    uint64_t value = 0;

    if (!line || !number_parse_u64(index_text, &index) || !number_parse_u64(value_text, &value))
        return;

    struct step *step = trial->steps;
    for (; step && index > 0; index--)
        step = step->next;
    if (!step)
        return;
    step->answered = true;
    step->value = value;
    step->note = arena_strdup(trial->check->arena, line);
}

static void take_byte(struct trial *trial, size_t stream, char byte)
{
    struct line *line = &trial->lines[stream];

    if (byte != '\n') {
        if (line->length < sizeof line->text - 1)
            line->text[line->length++] = byte;
        return;
    }
    line->text[line->length] = '\0';
    if (stream == OUTPUT)
        take_answer(trial, line->text);
    else if (line->length > 0)
        trial->trouble = arena_strdup(trial->check->arena, line->text);
    line->length = 0;
}

static void read_stream(struct trial *trial, size_t stream)
{
    char bytes[16384];
    const ssize_t length = read(trial->streams[stream], bytes, sizeof bytes);

    if (length <= 0)
        fd_close(&trial->streams[stream]);
    if (length > 0 && stream == OUTPUT)
        trial->output_bytes += (uint64_t)length;
    for (ssize_t i = 0; i < length; i++)
        take_byte(trial, stream, bytes[i]);
}

/* One turn of waiting. False once there is no point in another. */
static bool attend(struct trial *trial, int64_t deadline_ms)
{
    enum { WARDEN = 2, SIGNALS, FIRST_SERVER };
    struct check *check = trial->check;
    struct pollfd events[FIRST_SERVER + SERVER_EVENTS] = {
        [OUTPUT] = {trial->streams[OUTPUT], POLLIN, 0},
        [ERRORS] = {trial->streams[ERRORS], POLLIN, 0},
        [WARDEN] = {trial->warden, POLLIN, 0},
        [SIGNALS] = {check->signals, POLLIN, 0},
    };

    if (trial->warden < 0)
        return false;
    memcpy(events + FIRST_SERVER, check->servers.events, sizeof check->servers.events);
    (void)poll(events, COUNT_OF(events), clock_timeout_until(deadline_ms));
    servers_serve(&check->servers);
    for (size_t stream = OUTPUT; stream <= ERRORS; stream++)
        if (events[stream].revents)
            read_stream(trial, stream);
    return !events[SIGNALS].revents && clock_now_ms() < deadline_ms &&
           (events[OUTPUT].revents || events[ERRORS].revents || !pidfd_await(trial->warden, 0) ||
            poll(events, WARDEN, 0) > 0);
}

/* With no step, for the end. */
bool trial_await(struct trial *trial, const struct step *step)
{
    const int64_t deadline_ms = clock_now_ms() + PATIENCE_MS;

    while (!(step && step->answered) && attend(trial, deadline_ms))
        continue;
    if (clock_now_ms() >= deadline_ms) {
        trial->trouble =
            arena_format(trial->check->arena, "the sandbox was given up after %d s", PATIENCE_MS / 1000);
        trial_stop(trial);
    }
    return step && step->answered;
}

bool trial_linger(struct trial *trial, int64_t ms)
{
    const int64_t deadline_ms = clock_now_ms() + ms;

    while (attend(trial, deadline_ms))
        continue;
    return clock_now_ms() >= deadline_ms;
}

bool trial_is_running(const struct trial *trial)
{
    return trial->warden >= 0 && !pidfd_await(trial->warden, 0);
}

bool trial_locate(const struct trial *trial, struct cgroup *cgroup, int64_t *pid)
{
    OWNED_CONTAINER container = CONTAINER(trial->check->arena, trial->check->stage.state, trial->id);
    struct error ended;

    if (!store_open(&container, &ended))
        return false;
    *cgroup = container.record.allocation.cgroup;
    *pid = container.record.init.pid;
    return true;
}

static void keep_if_receipt(void *context, struct bytes line, const struct json *record)
{
    struct trial *trial = context;
    struct arena *arena = trial->check->arena;
    struct error err;

    if (text_equal(record_text(record, "event"), "end") &&
        text_equal(record_text(record, "container"), trial->id) &&
        !json_parse(arena, "the receipt",
                    (struct bytes){arena_strndup(arena, line.data, line.length), line.length}, JSON_STRICT,
                    &trial->receipt, &err))
        trial->trouble = arena_strdup(arena, err.message);
}

/* The runtime may not have got as far as its container, so the deleting is repeated. */
static void end_runtime(struct trial *trial)
{
    const int64_t deadline_ms = clock_now_ms() + STOP_PATIENCE_MS;
    struct error err;

    while (!pidfd_await(trial->warden, 0) && clock_now_ms() < deadline_ms) {
        if (!container_delete(&trial->check->runtime, trial->id, true, &err))
            log_debug("%s", err.message);
        pidfd_await(trial->warden, clock_now_ms() + LOOK_AGAIN_MS);
    }
    pidfd_signal(trial->warden, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)trial->warden, &(siginfo_t){0}, WEXITED));
    fd_close(&trial->warden);
}

void trial_stop(struct trial *trial)
{
    struct error err;

    fd_close(&trial->streams[OUTPUT]);
    fd_close(&trial->streams[ERRORS]);
    if (trial->warden >= 0) {
        end_runtime(trial);
        servers_serve(&trial->check->servers);
        if (!log_query(trial->rules->policy.audit.path, &(struct record_filter){0}, keep_if_receipt, trial,
                       &err))
            trial->trouble = arena_strdup(trial->check->arena, err.message);
    }
    fd_close(&trial->input);
}

void trial_finish(struct trial *trial)
{
    fd_close(&trial->input);
    trial_await(trial, NULL);
    trial_stop(trial);
}

const char *trial_excuse(const struct trial *trial)
{
    const char *reason = trial->receipt ? record_text(trial->receipt, "reason") : NULL;

    return trial->trouble ? trial->trouble
                          : arena_format(trial->check->arena, "the probe ended early: %s",
                                         reason ? reason : "it left no receipt");
}

void trial_judge(const struct trial *trial)
{
    struct findings *findings = trial->check->findings;

    for (const struct step *step = trial->steps; step; step = step->next) {

        if (!step->answered)
            findings_add(findings, step->property, NOT_TESTED, "%s", trial_excuse(trial));
        else if (step->breach && step->value != 0 && step->grant)
            findings_add(findings, step->property, GRANTED, "%s (%s)", step->breach, step->grant);
        else if (step->breach && step->value != 0)
            findings_add(findings, step->property, FAILED, "%s%s%s", step->breach, *step->note ? ": " : "",
                         step->note);
    }
}
