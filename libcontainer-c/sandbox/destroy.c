/* Removing a sandbox. Nothing outlives it but its receipt, however far it got. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "hooks/hooks.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/seal.h"
#include "libcontainer-c/state/open_execs.h"
#include "libcontainer-c/storage/own_layer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

enum { WARDEN_PATIENCE_MS = 5000, EXECS_PATIENCE_MS = 2000, LOOK_AGAIN_MS = 20 };

/* If the path no longer leads to the namespace, the tables go when the namespace does. */
static bool remove_seal(const struct container *container, struct error *err)
{
    const struct record *record = &container->record;
    OWNED_FD fd =
        record->allocation.sealed.path ? namespace_open(record->allocation.sealed.path, NS_NETWORK, err) : -1;
    struct stat status;

    if (fd < 0)
        return !record->allocation.sealed.path || !errno_is_trouble(err->code);
    if (fstat(fd, &status) < 0)
        return fail_errno(err, "stat %s", record->allocation.sealed.path);
    if (status.st_ino != record->allocation.sealed.inode)
        return true;

    /* This process enters the namespace for a moment. A `create` that saw it there would refuse the namespace
     * as being in use by a host process. */
    OWNED_FD lock = store_lock_namespaces(container->root, err);
    return lock >= 0 && seal_remove(fd, record->provenance.execution, err);
}

/* A container without a mount namespace has its mounts in ours, all beneath one that covers its rootfs. */
static bool remove_mounts(const struct record *record, struct error *err)
{
    OWNED_FD rootfs =
        record->allocation.covered_mount ? open(record->provenance.rootfs, O_PATH | O_CLOEXEC) : -1;
    bool is_mount = false;

    return rootfs < 0 || mount_id_of(rootfs, &is_mount) == record->allocation.covered_mount || !is_mount ||
           mount_detach(record->provenance.rootfs, err);
}

/* A scope goes by itself once it is empty, and its name may then be another container's. One that holds
 * the caller goes when the caller does. */
static bool remove_cgroup(const struct record *record, bool clean, struct error *err)
{
    const bool stops_scope = record->allocation.scope.unit &&
                             cgroup_is_still_ours(&record->allocation.cgroup) &&
                             !scope_holds_caller(&record->allocation.scope);

    if (!cgroup_remove(&record->allocation.cgroup, clean, err) ||
        (stops_scope && !scope_stop(&record->allocation.scope, err)))
        return false;
    if (record->allocation.scope.unit)
        cgroup_remove_parents(&record->allocation.cgroup);
    return true;
}

static bool remove_resources(const struct container *container, struct error *err)
{
    const bool clean = container_has_cleanly_ended(container);
    const char *layer = container->record.allocation.layer;

    return (clean || container_stop(container, err)) && remove_cgroup(&container->record, clean, err) &&
           remove_seal(container, err) && remove_mounts(&container->record, err) &&
           (!layer || own_layer_remove(layer, err));
}

static bool report_failure(const struct container *container, const struct error *err)
{
    struct error unrecorded;

    store_note_failed_teardown(container);
    if (!audit_teardown(&container->record.provenance, err->message, &unrecorded))
        log_warning("%s", unrecorded.message);
    return false;
}

/* A log that has no room must neither keep a container from being removed, nor cost its receipt. */
static bool container_destroy(struct container *container, struct error *err)
{
    const struct state state = store_state(container, STATUS_STOPPED);
    struct error unrecorded;

    if (store_has_lost(container))
        return true;

    const bool recorded = receipt_make_good(container, &unrecorded) &&
                          open_execs_settle(container, EXECS_PATIENCE_MS, &unrecorded);
    if (!remove_resources(container, err) ||
        !hooks_run(&container->record.hooks, HOOK_POSTSTOP, &state, environ, err) ||
        !(recorded ? store_remove : store_set_aside)(container, err))
        return report_failure(container, err);
    return recorded || fail(err,
                            "container %s is removed, but its end is not recorded yet (\"runcage --root %s "
                            "gc\" tries again): %s",
                            container->id, container->root, unrecorded.message);
}

/* A container that is still being created may get its init only later, so the killing is repeated. */
static bool stop_until_warden_exits(struct container *container, int warden, struct error *err)
{
    const int64_t deadline =
        clock_now_ms() + WARDEN_PATIENCE_MS + (container->record.on_end ? ON_END_SECONDS * 1000 : 0);

    for (;;) {
        struct container since = *container;
        struct error gone;

        if (!container_stop(container, err))
            return false;
        if (warden < 0 || pidfd_await(warden, clock_now_ms() + LOOK_AGAIN_MS) || clock_now_ms() >= deadline)
            return true;
        if (store_reload(&since, &gone))
            *container = since;
    }
}

/* A foreground `run` holds the lock while it removes its container, and runs the poststop hooks. */
static int64_t time_for_own_teardown_ms(const struct container *container)
{
    int64_t seconds = 0;
    struct error busy;

    if (container->record.phase != PHASE_ENDED)
        return 0;
    if (store_try_lock(container, &busy)) {
        store_unlock(container->directory);
        return 0;
    }
    FOR_EACH (hook, container->record.hooks.at[HOOK_POSTSTOP])
        seconds += hook->timeout.set ? MIN(hook->timeout.value, INT32_MAX) : LATE_HOOK_SECONDS;
    return seconds * 1000;
}

/* The warden has a receipt to write and output to deliver. A hook or a reader may be holding it up. A warden
 * whose container would not die is left running, so that the container is still watched. */
static bool await_warden(struct container *container, bool force, struct error *err)
{
    OWNED_FD warden = process_open(container->record.warden);

    if (warden < 0 && errno != ESRCH)
        return fail_errno(err, "look for the container's warden");
    if (!stop_until_warden_exits(container, warden, err))
        return report_failure(container, err);
    if (warden < 0 || pidfd_await(warden, clock_now_ms() + time_for_own_teardown_ms(container)))
        return true;

    const bool delivering = container->record.phase == PHASE_ENDED;
    if (delivering && !force)
        return fail(err, "container %s still has output that nobody is reading (read it, or use --force)",
                    container->id);
    if (delivering &&
        !audit_teardown(&container->record.provenance, "output that nobody read was discarded", err))
        log_warning("%s", err->message);
    pidfd_signal(warden, SIGKILL);
    if (pidfd_await(warden, clock_now_ms() + WARDEN_PATIENCE_MS))
        return true;
    fail(err, "the container's warden would not die");
    return report_failure(container, err);
}

bool container_remove(struct container *container, bool force, struct error *err)
{
    if (!await_warden(container, force, err) || !store_lock(container, err))
        return false;

    /* A foreground `run` removes its own container. */
    if (!store_reload(container, err))
        return err->code == ENOENT;
    return container_destroy(container, err);
}

bool sandbox_destroy(struct sandbox *sandbox, struct error *err)
{
    OWNED_FD layer_claim = fd_take(&sandbox->layer_claim);

    project_close(sandbox);
    return store_lock(&sandbox->container, err) && container_destroy(&sandbox->container, err);
}
