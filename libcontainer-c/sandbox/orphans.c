/* What no engine will come back for: the container of a `once` that was killed, one whose teardown failed,
 * and records that a dead warden or a full log left unwritten. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/state/open_execs.h"
#include "libcontainer-c/storage/image_store.h"
#include "libcontainer-c/storage/own_layer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define ID_PREFIX "once-"

enum { GLANCE_BYTES = 2048 };

const char *once_container_id(struct arena *arena)
{
    return arena_format(arena, ID_PREFIX "%d-%" PRIx64, getpid(), (uint64_t)clock_now_ms());
}

/* The ID of a `once` holds its warden's pid. That is only a hint, but it saves reading the record. */
static bool names_dead_process(const char *id)
{
    char digits[16];
    uint64_t pid = 0;

    if (!text_starts_with(id, ID_PREFIX))
        return false;
    id += strlen(ID_PREFIX);
    text_format(digits, sizeof digits, "%.*s", (int)strcspn(id, "-"), id);
    return number_parse_u64(digits, &pid) && pid <= INT32_MAX && kill((pid_t)pid, 0) < 0 && errno == ESRCH;
}

/* A warden that was killed before it wrote its first record, or while it removed its last, leaves a directory
 * with no record and nothing else. */
static bool remove_if_bare(struct container *container, bool *removed, struct error *err)
{
    if (container->directory < 0 || err->code != ENOENT ||
        !(names_dead_process(container->id) || store_noted_failed_teardown(container)))
        return true;
    if (!store_lock(container, err))
        return false;
    if (store_reload(container, err) || err->code != ENOENT)
        return true;
    *removed = store_remove(container, err);
    return *removed;
}

/* An engine's container stays for the engine to delete, but its records do not wait for that. Whoever holds
 * the lock is making or removing it. */
static bool complete_records(struct container *container, struct error *err)
{
    if (!store_try_lock(container, err))
        return err->code == EWOULDBLOCK;

    const bool watched = process_is_alive(container->record.warden);

    /* If the record cannot be read, the one before it will do. That may be a step behind, which matters only
     * where something may still be running. */
    container->salvages = !watched && container->record.provenance.enforced;
    if (store_has_lost(container) || !store_reload(container, err))
        return true;

    /* A plain container runs on without its warden. */
    const bool over = !watched && container_status(container) == STATUS_STOPPED;
    return (!over || receipt_make_good(container, err)) && open_execs_settle(container, 0, err);
}

static bool collect(const struct runtime *runtime, const char *id, bool *removed, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_CONTAINER container = CONTAINER(&arena, runtime_root(&arena, runtime), id);

    /* Whatever else cannot be read may be an engine's. */
    container.salvages = true;
    if (!store_open(&container, err))
        return remove_if_bare(&container, removed, err);
    if (store_noted_failed_teardown(&container) ||
        (container.record.is_orphan && !process_is_alive(container.record.warden))) {
        *removed = container_remove(&container, true, err);
        return *removed;
    }
    return complete_records(&container, err);
}

static bool collect_set_aside(const char *root, const char *name, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_CONTAINER container = CONTAINER(&arena, root, name);

    container.salvages = true;
    if (!store_open_set_aside(&container, err))
        return err->code == ENOENT && (container.directory < 0 || store_remove(&container, err));
    return receipt_make_good(&container, err) && open_execs_settle(&container, 0, err) &&
           store_remove(&container, err);
}

bool containers_collect_garbage(struct arena *arena, const struct runtime *runtime, string_list *removed,
                                struct error *err)
{
    const char *root = runtime_root(arena, runtime);
    string_list ids = {0};
    string_list set_aside = {0};
    struct error problem;
    bool collected = store_list(arena, root, &ids, err) && store_list_set_aside(arena, root, &set_aside, err);

    FOR_EACH (name, set_aside)
        if (!collect_set_aside(root, *name, &problem))
            collected = fail(err, "execution %s: %s", *name + 1, problem.message);
    FOR_EACH (id, ids) {
        bool gone = false;

        if (!collect(runtime, *id, &gone, &problem))
            collected = fail(err, "container %s: %s", *id, problem.message);
        if (gone)
            LIST_PUSH(arena, *removed, *id);
    }
    return collected;
}

bool layers_collect_garbage(struct arena *arena, string_list *removed, struct error *err)
{
    const bool own = runtime_is_rootless() || own_layers_collect_garbage(arena, removed, err);
    struct error problem;

    return (image_store_collect_garbage(arena, runtime_images(arena), removed, &problem) ||
            fail(err, "%s", problem.message)) &&
           own;
}

void orphans_glance(const struct runtime *runtime)
{
    OWNED_ARENA arena = {0};
    OWNED_FD root = open(runtime_root(&arena, runtime), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[GLANCE_BYTES];
    const ssize_t length = root < 0 ? 0 : getdents64(root, entries, sizeof entries);

    for (ssize_t at = 0; at < length;) {
        const struct dirent64 *entry = (const void *)(entries + at);
        struct error err;
        bool removed = false;

        if (names_dead_process(entry->d_name) && !collect(runtime, entry->d_name, &removed, &err))
            log_debug("container %s: %s", entry->d_name, err.message);
        at += entry->d_reclen;
    }
}
