/* How `exec`, `kill` and `ps` reach an agent. */
#include "libcontainer-c/backend/proxy/proxy.h"

#include "base/clock.h"
#include "base/fd.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/protocol/link.h"
#include "libcontainer-c/protocol/messages.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { MAX_TABLE_BYTES = 4 << 20, LIST_PATIENCE_MS = 10000 };

void proxy_exec_main(struct setup *setup)
{
    struct error err;

    if (!exec_take_place(setup, &err) || !workload_make_terminal(setup, &err) ||
        !workload_await_confinement(setup, &err))
        message_fail(setup->channel, &err);
    proxy_run(setup, setup->agent, NULL);
}

/* A request waits in the queue while the container is paused, as a signal would. */
bool proxy_signal(int init, const struct cgroup *cgroup, int signal, bool all, struct error *err)
{
    (void)cgroup;
    return (signal == SIGKILL || signal == 0
                ? pidfd_signal(init, signal)
                : pidfd_queue(init, SIGNAL_REQUEST, signal | (all ? TO_ALL_PROCESSES : 0))) ||
           fail_errno(err, "unable to signal init");
}

static bool read_table(struct arena *arena, int fd, struct bytes *table, struct error *err)
{
    const int64_t deadline = clock_now_ms() + LIST_PATIENCE_MS;

    *table = (struct bytes){arena_alloc(arena, MAX_TABLE_BYTES + 1, 1), 0};
    while (poll(&(struct pollfd){fd, POLLIN, 0}, 1, clock_timeout_until(deadline)) > 0) {
        const ssize_t got = read(fd, table->data + table->length, MAX_TABLE_BYTES - table->length);

        if (got <= 0)
            return got == 0 || fail_errno(err, "read the table of processes");
        table->length += (size_t)got;
    }
    return fail(err, "the sandbox did not list its processes in time");
}

bool proxy_list(struct arena *arena, pid_t init, struct bytes *table, struct error *err)
{
    OWNED_FD proxy = pidfd_for(init);
    OWNED_FD control = pidfd_copy_descriptor(proxy, PROXY_CONTROL_FD);
    int ends[2];

    if (control < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "reach the container's agent");

    OWNED_FD ours = ends[0];
    const bool asked = frame_pass(control, (struct frame_header){.kind = FRAME_LIST}, ends[1]) ||
                       fail_errno(err, "ask for its processes");
    fd_close(&ends[1]);
    return asked && read_table(arena, ours, table, err);
}
