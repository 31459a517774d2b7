/* The gVisor back end's entries: what its deputies do, and how the verbs reach them. */
#include "libcontainer-c/backend/gvisor/deputy.h"

#include "base/clock.h"
#include "base/fd.h"
#include "hooks/hooks.h"
#include "libcontainer-c/backend/messages.h"
#include "libcontainer-c/linux/own_binary.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/linux/scheduling.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* Measured with runsc 20221219: about 35 threads of its own, and 9 for each process inside. */
enum { RUNSC_THREADS = 128, THREADS_FOR_EACH_PID = 16, MOST_HOST_PIDS = 1 << 22 };
enum { MOST_TABLE_BYTES = 4 << 20, LIST_PATIENCE_MS = 10000 };

static bool prepare(struct arena *arena, struct plan *plan, const char *cache, struct handles *handles,
                    const char **version, struct error *err)
{
    if (!runsc_examine(arena, &plan->gvisor.settings, cache, version, err))
        return false;

    const char *guest = own_helper_path(arena, GUEST_PROGRAM, err);
    handles->guest = guest ? open(guest, O_RDONLY | O_CLOEXEC) : -1;
    return guest && (handles->guest >= 0 || fail_errno(err, "open %s", guest));
}

static bool make_terminal(struct setup *setup, int stage, struct error *err)
{
    struct setup staged = *setup;

    staged.root = stage;
    if (!workload_make_terminal(&staged, err))
        return false;
    setup->terminal = staged.terminal;
    return true;
}

static _Noreturn void be_init_deputy(struct setup *setup)
{
    struct runsc runsc;
    mount_list shown = {0};
    int stage = -1;
    struct error err;

    if (!init_take_place(setup, &err) || !tree_build(setup, &stage, &err) ||
        !make_terminal(setup, stage, &err) || !workload_await_confinement(setup, &err) ||
        !hooks_run(&setup->config->hooks, HOOK_CREATE_CONTAINER, &setup->state, environ, &err) ||
        !settings_apply(setup, FROM_INSIDE, &err) || !affinity_set(NULL, &err) ||
        !scheduling_apply(setup->config, &err) || !tree_finish(setup, stage, &shown, &err) ||
        !runsc_start(setup, stage, shown, &runsc, &err) || !tree_enter(setup, stage, &err))
        message_fail(setup->channel, &err);
    job_run(setup, runsc.jobs, &runsc);
}

static _Noreturn void be_exec_deputy(struct setup *setup)
{
    struct error err;

    if (!exec_take_place(setup, &err) || !workload_make_terminal(setup, &err) ||
        !workload_await_confinement(setup, &err))
        message_fail(setup->channel, &err);
    job_run(setup, setup->jobs, NULL);
}

/* An order waits in the queue while the container is paused, as a signal would. */
static bool send_signal(int init, const struct cgroup *cgroup, int signal, bool all, struct error *err)
{
    (void)cgroup;
    return (signal == SIGKILL || signal == 0
                ? pidfd_signal(init, signal)
                : pidfd_queue(init, SIGNAL_ORDER, signal | (all ? TO_ALL_PROCESSES : 0))) ||
           fail_errno(err, "unable to signal init");
}

/* runsc dies without a word when the host refuses it a thread. So the workload's limit is kept inside,
 * and the host's is a backstop that no update lowers. */
static bool limit(int init, const struct cgroup *cgroup, const struct plan *plan, struct error *err)
{
    struct resources resources = plan->config.resources;
    const struct maybe pids = resources.pids;
    const uint64_t most = plan->gvisor.most_pids;

    resources.pids = most == NO_LIMIT
                         ? (struct maybe){0}
                         : SOME((int64_t)MIN(RUNSC_THREADS + THREADS_FOR_EACH_PID * most, MOST_HOST_PIDS));
    return cgroup_limit(cgroup, &resources, err) &&
           (init < 0 || !pids.set || pidfd_queue(init, PIDS_ORDER, (int)MIN(pids.value, MOST_HOST_PIDS)) ||
            fail_errno(err, "tell the sandbox its new limit"));
}

static bool read_table(struct arena *arena, int fd, struct bytes *table, struct error *err)
{
    const int64_t deadline = clock_now_ms() + LIST_PATIENCE_MS;

    *table = (struct bytes){arena_alloc(arena, MOST_TABLE_BYTES + 1, 1), 0};
    while (poll(&(struct pollfd){fd, POLLIN, 0}, 1, clock_timeout_until(deadline)) > 0) {
        const ssize_t got = read(fd, table->data + table->length, MOST_TABLE_BYTES - table->length);

        if (got <= 0)
            return got == 0 || fail_errno(err, "read the table of processes");
        table->length += (size_t)got;
    }
    return fail(err, "the sandbox did not list its processes in time");
}

static bool list(struct arena *arena, pid_t init, struct bytes *table, struct error *err)
{
    OWNED_FD deputy = pidfd_for(init);
    OWNED_FD jobs = pidfd_copy_descriptor(deputy, DEPUTYS_JOBS);
    int ends[2];

    if (jobs < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "reach the container's gVisor");

    OWNED_FD ours = ends[0];
    const bool asked =
        unix_send(jobs, &(char){ERRAND_LIST}, 1, ends[1]) || fail_errno(err, "ask for its processes");
    fd_close(&ends[1]);
    return asked && read_table(arena, ours, table, err);
}

const struct backend_kind gvisor_backend = {
    .prepare = prepare,
    .init_main = be_init_deputy,
    .exec_main = be_exec_deputy,
    .signal = send_signal,
    .limit = limit,
    .list = list,
};
