#include "cmd/launcher/warden.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "cmd/launcher/report.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* The launcher's descriptors include other clients' tasks. In a session of its own, the workload does not get
 * a Ctrl-C that is meant for the launcher. */
bool leave_launcher(int channel, int file, struct error *err)
{
    const int kept[] = {channel, file, log_descriptor()};

    return fd_close_all_but(kept, COUNT_OF(kept), err) && fd_point_at_null(STDIN_FILENO, err) &&
           fd_point_at_null(STDOUT_FILENO, err) && (setsid() >= 0 || fail_errno(err, "setsid"));
}

bool rules_for_profile(struct arena *arena, const struct launcher *launcher, const char *name,
                       struct admission *rules, struct error *err)
{
    *rules = launcher->rules;
    rules->arena = arena;
    if (name && !text_equal(name, rules->profile->name))
        rules->profile = policy_profile(&rules->policy, name, err);
    return rules->profile ||
           fail_within(err, "the API key's profile (a new one needs a reload of the server)");
}

static void tell(int channel, const struct warden_message *message, int report)
{
    service_send(channel, message, sizeof *message, report);
}

static int write_report(const struct service_settings *settings, struct task_result *result,
                        struct error *err)
{
    OWNED_FD file = memfd_create("report", MFD_CLOEXEC);
    FILE *out = file < 0 ? NULL : fdopen(fcntl(file, F_DUPFD_CLOEXEC, 0), "w");

    if (out) {
        if (settings->mcp)
            report_for_mcp(out, result, settings->artifacts);
        else
            report_for_http(out, result);

        const bool whole = !ferror(out);
        if (fclose(out) == 0 && whole && lseek(file, 0, SEEK_SET) == 0)
            return fd_take(&file);
    }
    return fail_fd_errno(err, "write the result");
}

/* An error can quote the task, and later wardens start with a copy of the launcher's memory. So the launcher
 * is given the error only if it is the server's own failure, or if there is no report to carry it. */
static void report_result(const struct service_settings *settings, struct task_result *result, int channel)
{
    static const enum api_answer_kind kinds[] = {
        [TASK_ENDED] = ANSWER_DONE, [TASK_REFUSED] = ANSWER_REFUSED, [TASK_FAILED] = ANSWER_FAILED};
    struct warden_message message = {TASK_FINISHED, {.kind = kinds[result->fate]}};
    const bool has_report = !settings->mcp || result->ran;

    if (result->fate == TASK_FAILED)
        log_error("%s", result->error.message);
    if (result->fate == TASK_FAILED || !has_report)
        message.outcome.error = result->error;
    if (result->outcome)
        message.outcome.ending = result->outcome->ending;

    OWNED_FD report = has_report ? write_report(settings, result, &message.outcome.error) : -1;
    if (has_report && report < 0)
        message.outcome.kind = ANSWER_FAILED;
    tell(channel, &message, report);
}

/* The task comes from the api program, which may have been taken over. So it is checked in full again. */
static bool receive_task(struct arena *arena, int channel, struct task *task, struct warden_message *trouble)
{
    OWNED_FD file = -1;
    struct error *err = &trouble->outcome.error;
    struct bytes packed;
    struct caller caller;

    if (unix_receive(channel, &caller, sizeof caller, &file) != sizeof caller || file < 0 ||
        lseek(file, 0, SEEK_SET) < 0)
        return fail(err, "no task came");
    if (!file_read_fd(arena, file, "the task", MAX_TASK_BYTES, &packed, err))
        return false;
    if (!task_unpack(arena, packed, task, err)) {
        *trouble = (struct warden_message){TASK_FINISHED, {.kind = ANSWER_MALFORMED}};
        return fail(err, "the api program sent a task that is not valid");
    }
    task->principal = caller_principal(arena, &caller);
    return true;
}

/* With this, the api program can show what a long call has printed so far. It may only read the file. */
static void share_stream(int channel, enum api_answer_kind kind, int file)
{
    OWNED_FD view = open(fd_link(file).path, O_RDONLY | O_CLOEXEC);

    tell(channel, &(struct warden_message){TASK_STREAM, {.kind = kind}}, view);
}

void warden_main(const struct launcher *launcher, const struct pool *pool, int channel)
{
    struct arena arena = {0};
    struct warden_message trouble = {.kind = SANDBOX_UNUSABLE};
    struct error *err = &trouble.outcome.error;
    struct admission rules;
    struct pooled_sandbox *sandbox =
        leave_launcher(channel, -1, err) && rules_for_profile(&arena, launcher, pool->profile, &rules, err)
            ? pooled_sandbox_create(&arena, &launcher->settings.runtime, &rules, &pool->base, err)
            : NULL;
    struct task task;
    struct task_result result;

    if (!sandbox) {
        tell(channel, &trouble, -1);
        _exit(0);
    }
    log_mute_warnings(false);
    tell(channel, &(struct warden_message){.kind = SANDBOX_READY}, -1);
    if ((pooled_sandbox_await(sandbox, channel) || fail(err, "the sandbox died while it waited")) &&
        receive_task(&arena, channel, &task, &trouble)) {
        if (launcher->settings.mcp) {
            share_stream(channel, ANSWER_STDOUT, pooled_sandbox_stream(sandbox, STDOUT_FILENO));
            share_stream(channel, ANSWER_STDERR, pooled_sandbox_stream(sandbox, STDERR_FILENO));
        }
        pooled_sandbox_run(sandbox, &task, channel, &result);
        if (result.fate == TASK_TOO_LATE)
            tell(channel, &(struct warden_message){SANDBOX_OUTDATED, {.error = result.error}}, -1);
        else
            report_result(&launcher->settings, &result, channel);
    } else {
        tell(channel, &trouble, -1);
    }
    pooled_sandbox_destroy(sandbox);
    _exit(0);
}

void sweeper_main(const struct launcher *launcher)
{
    struct arena arena = {0};
    string_list removed = {0};
    struct error err;

    if (!leave_launcher(-1, -1, &err) ||
        !containers_collect_garbage(&arena, &launcher->settings.runtime, &removed, &err))
        log_warning("%s", err.message);
    _exit(0);
}
