/* A sandbox's status as any process can tell it from the store, and the way for any process to stop it. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/linux/freezer_lock.h"

#include <signal.h>

bool container_has_cleanly_ended(const struct container *container)
{
    return container->record.outcome && text_equal(container->record.outcome->teardown, TEARDOWN_CLEAN);
}

bool container_stop(const struct container *container, struct error *err)
{
    OWNED_FD init = process_open(container->record.init);

    store_note_signal(container, SIGKILL);
    if (init >= 0)
        pidfd_signal(init, SIGKILL);
    if (container_has_cleanly_ended(container))
        return true;

    const bool killed = cgroup_kill(&container->record.allocation.cgroup, err);
    OWNED_FD warden = process_open(container->record.warden);
    if (warden >= 0) {
        pidfd_signal(warden, SIGCHLD);

        /* A warden that waits for the network looks for this one, because our SIGCHLD is lost if a real one
         * is pending. */
        pidfd_signal(warden, SIGURG);
    }
    return killed;
}

/* A container counts as stopped only once its warden is done with it, so that whoever sees it stopped
 * finds its receipt. */
enum status container_status(const struct container *container)
{
    static const enum status while_watched[] = {
        [PHASE_CREATING] = STATUS_CREATING,
        [PHASE_CREATED] = STATUS_CREATED,
        [PHASE_STARTED] = STATUS_RUNNING,
    };
    const struct record *record = &container->record;
    struct error err;

    if (record->phase == PHASE_ENDED)
        return STATUS_STOPPED;
    if (process_is_alive(record->warden))
        return record->phase != PHASE_CREATING &&
                       freezer_is_paused(container->directory, &record->allocation.cgroup)
                   ? STATUS_PAUSED
                   : while_watched[record->phase];
    if (record->phase != PHASE_STARTED ||
        !(process_is_alive(record->init) || (record->provenance.enforced && record->shares_pids)))
        return STATUS_STOPPED;
    if (!record->provenance.enforced)
        return cgroup_is_frozen(&record->allocation.cgroup) ? STATUS_PAUSED : STATUS_RUNNING;

    /* Nothing keeps its clock, and the watchdog may have been killed with the warden. */
    if (container_stop(container, &err))
        return STATUS_STOPPED;
    log_warning("%s", err.message);
    return STATUS_RUNNING;
}
