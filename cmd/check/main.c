/* `runcage check`. The process that the caller started only waits, while its child does the work in a session
 * of its own. Whichever of the two is killed, the other cleans up. */
#include "cmd/check/check.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/output.h"
#include "base/parts.h"
#include "base/signals.h"
#include "cmd/check/report.h"
#include "libcontainer-c/linux/own_binary.h"
#include "libcontainer-c/session/check_settings.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum exit_status { PASSED, NOT_PASSED, INCOMPLETE };

struct inquiry {
    struct check_settings settings;
    struct admission rules;
    host_facts host;
    struct findings findings;
};

static enum exit_status give_up(const struct error *err)
{
    log_error("%s", err->message);
    return NOT_PASSED;
}

/* `obstacle` is why no sandbox could be run, or NULL. */
static enum exit_status conclude(struct inquiry *inquiry, const char *obstacle)
{
    struct findings *findings = &inquiry->findings;
    struct error err;

    FOR_EACH_PROPERTY (property)
        if (obstacle && property != EGRESS_METADATA)
            findings_add(findings, property, NOT_TESTED, "%s", obstacle);
    metadata_judge(inquiry->rules.profile, findings);

    const bool whole = findings_count(findings, NOT_TESTED) == 0 && host_is_fit(inquiry->host);
    const enum exit_status status = findings_count(findings, FAILED) > 0 ? NOT_PASSED
                                    : whole                              ? PASSED
                                                                         : INCOMPLETE;
    if (inquiry->settings.json)
        report_json(&inquiry->rules, inquiry->host, findings, status == PASSED);
    else
        report_findings(&inquiry->rules, findings);
    return output_flush(&err) ? status : give_up(&err);
}

/* Returns the signals that interrupt a check, without those that the caller has set to be ignored. */
static sigset_t interruptions(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct sigaction action;
    sigset_t set;

    sigemptyset(&set);
    FOR_EACH_IN_ARRAY (ending, endings)
        if (sigaction(*ending, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, *ending);
    return set;
}

/* Moves the worker into its own session. Returns a descriptor that becomes readable when the worker is
 * interrupted or its parent dies; or -1. */
static int leave_front(pid_t front, struct error *err)
{
    sigset_t stops = interruptions();
    sigset_t held;

    sigaddset(&stops, SIGTERM);
    held = stops;
    sigaddset(&held, SIGPIPE);

    OWNED_FD signals = sigprocmask(SIG_BLOCK, &held, NULL) == 0 ? signalfd(-1, &stops, SFD_CLOEXEC) : -1;
    if (signals < 0 || setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0) < 0 ||
        (getppid() != front && raise(SIGTERM) != 0)) {
        fail_errno(err, "detach");
        return -1;
    }
    return fd_take(&signals);
}

static enum exit_status work(struct inquiry *inquiry, pid_t front)
{
    struct error obstacle;
    struct error err;
    struct check check = {.arena = inquiry->rules.arena,
                          .profile = inquiry->rules.profile,
                          .findings = &inquiry->findings,
                          .signals = leave_front(front, &err),
                          .runtime = inquiry->settings.runtime};

    if (check.signals < 0)
        return give_up(&err);
    umask(022);

    const bool ran = check_run(&check, &inquiry->rules, &obstacle);
    fixtures_end_process(&check.fixtures);

    const bool cleared = stage_clear(&check.stage, &err);
    if (!inquiry->settings.json && check.sandboxes > 0)
        dprintf(STDERR_FILENO, "\n");

    const enum exit_status status =
        check_is_interrupted(&check) ? NOT_PASSED : conclude(inquiry, ran ? NULL : obstacle.message);
    return cleared ? status : give_up(&err);
}

static void sweep(void)
{
    struct error err;

    if (!stages_sweep(&err))
        log_warning("%s", err.message);
}

static int work_in_child(struct inquiry *inquiry)
{
    const pid_t front = getpid();
    sigset_t awaited = interruptions();
    struct error err;
    int status = 0;

    sweep();
    sigaddset(&awaited, SIGCHLD);

    const pid_t worker = sigprocmask(SIG_BLOCK, &awaited, NULL) == 0 ? fork() : -1;
    if (worker == 0)
        _exit((int)work(inquiry, front));
    if (worker < 0) {
        fail_errno(&err, "fork");
        return give_up(&err);
    }

    int interruption = 0;
    while (waitpid(worker, &status, WNOHANG) == 0) {
        const int caught = sigwaitinfo(&awaited, NULL);

        if (caught > 0 && caught != SIGCHLD) {
            interruption = caught;
            kill(worker, SIGTERM);
        }
    }
    if (WIFSIGNALED(status)) {
        sweep();
        log_error("the check was ended by signal %d", WTERMSIG(status));
    }
    if (interruption && raise(interruption) == 0)
        signals_unblock();
    return WIFEXITED(status) ? WEXITSTATUS(status) : NOT_PASSED;
}

/* Descriptor 3 is kept occupied, so that the log does not land there: each test run passes its secret
 * descriptor as number 3. */
static bool prepare(struct arena *arena, const char *settings, struct inquiry *inquiry, struct error *err)
{
    const struct log_settings *log = &inquiry->settings.log;

    inquiry->rules = admission_begin(arena, TO_CREATE);
    inquiry->findings.arena = arena;
    return schema_parse(arena, "the settings", part_of_text(settings), &check_settings_schema,
                        &inquiry->settings, err) &&
           fd_close_from(STDERR_FILENO + 1, -1, err) &&
           ((dup(STDERR_FILENO) >= 0 && signal(SIGCHLD, SIG_DFL) != SIG_ERR) || fail_errno(err, "prepare")) &&
           log_open(log->path, log->json ? LOG_JSON : LOG_TEXT, log->debug, err) &&
           admission_choose_profile(&inquiry->rules, &inquiry->settings.runtime, err);
}

int main(int argc, char **argv)
{
    OWNED_ARENA arena = {0};
    struct inquiry inquiry = {0};
    struct error obstacle = {.message = "it takes root to make the fixtures"};
    struct error err = {.message = "this program is started by \"runcage check\""};
    const bool can_run = argc == 2 && !runtime_is_rootless() && own_binary_protect(argv, &obstacle);

    if (argc != 2 || !output_open(&err) || !prepare(&arena, argv[1], &inquiry, &err))
        return give_up(&err);
    inquiry.host = host_examine(&inquiry.rules);
    if (!inquiry.settings.json)
        report_host(&arena, inquiry.host);
    (void)fflush(stdout);
    return can_run ? work_in_child(&inquiry) : (int)conclude(&inquiry, obstacle.message);
}
