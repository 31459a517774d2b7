/* `delete`. */
#include "libcontainer-c/oci/oci.h"

#include "base/log.h"

#include <errno.h>

enum { CREATE_PATIENCE_MS = 5000 };

static bool delete_opened(struct container *container, bool force, struct error *err)
{
    const enum status status = force ? STATUS_STOPPED : container_status(container);

    if (status == STATUS_STOPPED || status == STATUS_CREATED ||
        (status == STATUS_RUNNING && !process_is_alive(container->record.init)))
        return container_remove(container, force, err);
    return fail(err, "cannot delete container %s that is not stopped: %s", container->id,
                name_of(status_names, (int)status));
}

/* A directory without a record is from a `create` that has only just begun, or that was killed just then.
 * The lock tells which, but a `create` keeps that for as long as its hooks take. */
static bool delete_unreadable(struct container *container, bool force, struct error *err)
{
    struct backoff backoff = {.deadline_ms = clock_now_ms() + CREATE_PATIENCE_MS};
    struct error busy;

    if (container->directory < 0 || !force || err->code == EPROTO)
        return force && err->code == ENOENT;
    while (!store_try_lock(container, &busy)) {
        if (store_reload(container, err))
            return delete_opened(container, force, err);
        if (!backoff_wait(&backoff))
            return fail(err, "container %s has no readable state, and is in use: %s", container->id,
                        busy.message);
    }
    if (store_reload(container, err)) {
        store_unlock(container->directory);
        return delete_opened(container, force, err);
    }
    if (errno_is_trouble(err->code))
        return false;
    if (err->code != ENOENT)
        log_warning("%s; removing the state, but whatever it named is left", err->message);
    return store_remove(container, err);
}

bool container_delete(const struct runtime *runtime, const char *id, bool force, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_CONTAINER container = CONTAINER(&arena, runtime_root(&arena, runtime), id);

    container.salvages = force;
    return (store_open(&container, err) ? delete_opened : delete_unreadable)(&container, force, err);
}
