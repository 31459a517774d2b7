/* `kill`. */
#include "libcontainer-c/oci/oci.h"

#include "base/fd.h"

#include <errno.h>
#include <signal.h>

bool container_kill(const struct runtime *runtime, const char *id, int signal, bool all, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_CONTAINER container = CONTAINER(&arena, runtime_root(&arena, runtime), id);

    if (!store_open(&container, err))
        return false;

    /* Engines send `kill --all` after init has died, to be sure. */
    OWNED_FD init = process_open(container.record.init);
    if (init < 0 && errno != ESRCH)
        return fail_errno(err, "look for the container's init");
    all |= signal == SIGKILL && container.record.shares_pids;

    /* An engine still sees a container as running while its warden waits for the network to deliver. */
    all |= signal == SIGKILL && init < 0 && container.record.supervisor.process.pid > 0 &&
           container.record.phase == PHASE_STARTED && process_is_alive(container.record.warden);
    if (init < 0)
        return all ? signal != SIGKILL || container_stop(&container, err)
                   : fail(err, "container not running");

    /* Nothing dies in a frozen v1 cgroup, and stopping thaws it. */
    if (signal == SIGKILL && (all || cgroup_is_frozen(&container.record.allocation.cgroup)))
        return container_stop(&container, err);
    store_note_signal(&container, signal);
    return backend_named(container.record.runs_on)
               ->signal(init, &container.record.allocation.cgroup, signal, all, err) ||
           (err->code == ESRCH && fail(err, "container not running"));
}
