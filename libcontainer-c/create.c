/* `create` and `run`: admit a bundle, then become its warden or leave one behind. */
#include "libcontainer-c/lifecycle.h"

#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/audit/chain.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void execution_close(struct execution *execution)
{
    admission_close(&execution->admission);
    store_close(&execution->container);
}

#define OWNED_EXECUTION CLEANUP(execution_close) struct execution

static void execution_begin(struct execution *execution, struct arena *arena,
                            const struct create_options *options, bool detached)
{
    *execution = (struct execution){
        .options = options,
        .detached = detached,
        .admission = admission_begin(arena, TO_CREATE),
        .container = CONTAINER(arena, NULL, options->id),
        .sandbox = NO_SANDBOX,
        .warden = {.arena = arena,
                   .plan = &execution->admission.verdict.plan,
                   .cgroup = &execution->container.record.cgroup,
                   .sandbox = &execution->sandbox,
                   .relay = NO_RELAY},
        .cgroup_claim = -1,
        .start_socket = -1,
    };
}

static bool check_terminal_options(const struct execution *execution, struct error *err)
{
    const bool terminal = execution->admission.config.process->terminal;

    if (execution->detached && terminal && !execution->options->console_socket)
        return fail(err, "cannot allocate tty if runcage will detach without setting console socket");
    if (execution->options->console_socket && !(execution->detached && terminal))
        return fail(err, "cannot use console socket if runcage will not detach or allocate tty");
    return true;
}

static bool judge(struct execution *execution, struct error *err)
{
    struct admission *admission = &execution->admission;
    struct provenance *provenance = &execution->container.record.provenance;
    const bool admitted = admission_judge(admission, execution->options->request, err);
    struct error unrecorded;

    provenance->log = runtime_audit_log(admission->arena, &admission->policy);
    provenance->container = execution->options->id;
    provenance->profile = admission->profile->name;
    provenance->policy_sha256 = admission->policy.sha256.hex;
    provenance->enforced = admission->profile->enforce;
    provenance->backend = admission->profile->backend;
    provenance->rootfs = admission->facts.rootfs;
    provenance->decisions = admission->verdict.decisions;
    if (admission->verdict.refusal.reason &&
        !audit_refused(provenance, &admission->verdict.refusal, &unrecorded))
        log_warning("%s", unrecorded.message);

    /* Better now than at `start`, after whose failure engines leave the container behind. */
    return admitted && chain_check(provenance->log, err);
}

static bool admit(struct execution *execution, const struct runtime *runtime, struct error *err)
{
    struct admission *admission = &execution->admission;

    /* If it were ignored, as a caller can leave it, our children's statuses would be thrown away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (runtime->systemd_cgroup)
        return fail(err, "--systemd-cgroup is not supported; have the engine use its cgroupfs manager");
    if (!container_id_check(execution->options->id, err) ||
        !admission_choose_profile(admission, runtime, err) ||
        !admission_read_bundle(admission, execution->options->bundle, err))
        return false;
    execution->container.root = admission->root;
    return provenance_begin(admission->arena, &admission->config, &execution->container.record.provenance,
                            err) &&
           judge(execution, err) && check_terminal_options(execution, err);
}

/* The relay has its own copies of the descriptors that it needs. Any other that stayed open would keep
 * an engine waiting, or a file system busy. */
static bool let_go_of_caller(const struct execution *execution, struct error *err)
{
    const bool relays_pipes = execution->warden.relay.active && !execution->warden.relay.for_engine;

    log_leave_stderr();
    return fd_close_inherited(err) && fd_point_at_null(STDIN_FILENO, err) &&
           fd_point_at_null(STDOUT_FILENO, err) && (relays_pipes || fd_point_at_null(STDERR_FILENO, err)) &&
           (chdir("/") == 0 || fail_errno(err, "chdir"));
}

/* It exits without reaping init, whose status then passes to the engine. */
static _Noreturn void become_warden(struct execution *execution, int results)
{
    struct error err;
    const bool created = (setsid() >= 0 || fail_errno(&err, "setsid")) && execution_launch(execution, &err) &&
                         let_go_of_caller(execution, &err);

    /* If `create` was killed meanwhile, nobody knows of the container. */
    if (!created || !result_send(results, true, NULL)) {
        execution_abandon(execution);
        _exit(created || !result_send(results, false, &err) ? 2 : 1);
    }
    fd_close(&results);
    execution_serve_start(execution);
    execution_see_out(execution);
    _exit(0);
}

bool container_create(const struct runtime *runtime, const struct create_options *options, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_EXECUTION execution;
    int ends[2];

    execution_begin(&execution, &arena, options, true);
    if (!admit(&execution, runtime, err))
        return false;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "pipe");

    OWNED_FD results = ends[0];
    const pid_t warden = fork();
    if (warden == 0) {
        fd_close(&results);
        become_warden(&execution, ends[1]);
    }
    fd_close(&ends[1]);
    if (warden < 0)
        return fail_errno(err, "fork");
    if (result_receive(results, "the container's warden", err))
        return true;
    (void)TEMP_FAILURE_RETRY(waitpid(warden, NULL, 0));
    return false;
}

bool container_run(const struct runtime *runtime, const struct create_options *options, int *exit_status,
                   struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_EXECUTION execution;
    struct error leftover;

    execution_begin(&execution, &arena, options, false);
    if (!admit(&execution, runtime, err))
        return false;
    if (!execution_launch(&execution, err) || !execution_start(&execution, err) ||
        !execution_run_poststart(&execution, err)) {
        execution_abandon(&execution);
        return false;
    }
    *exit_status = execution_see_out(&execution);
    (void)TEMP_FAILURE_RETRY(waitpid(execution.sandbox.pid, NULL, 0));

    /* The workload's status is what the caller wants; the audit log has a teardown that failed. */
    if (!options->keep &&
        !(store_lock(&execution.container, &leftover) && container_destroy(&execution.container, &leftover)))
        log_error("%s", leftover.message);
    return true;
}
