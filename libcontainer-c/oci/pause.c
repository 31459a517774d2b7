/* `pause` and `resume`. The warden is not paused, so the wall clock runs on. */
#include "libcontainer-c/oci/oci.h"

#include "libcontainer-c/linux/freezer_lock.h"

bool container_set_paused(const struct runtime *runtime, const char *id, bool paused, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_CONTAINER container = CONTAINER(&arena, runtime_root(&arena, runtime), id);

    if (!store_open_locked(&container, err))
        return false;

    const enum status status = container_status(&container);
    if (!paused && status != STATUS_PAUSED)
        return fail(err, "container not paused");
    if (paused &&
        ((status != STATUS_RUNNING && status != STATUS_CREATED) || !process_is_alive(container.record.init)))
        return fail(err, "container not running");
    return freezer_set_paused(container.directory, &container.record.allocation.cgroup, paused, err);
}
