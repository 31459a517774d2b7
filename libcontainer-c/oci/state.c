/* `state`, `list` and `ps`. */
#include "libcontainer-c/oci/oci.h"

#include "base/log.h"

#include <errno.h>
#include <pwd.h>
#include <sys/stat.h>

bool container_state(struct arena *arena, const struct runtime *runtime, const char *id, struct state *state,
                     struct error *err)
{
    OWNED_CONTAINER container = CONTAINER(arena, runtime_root(arena, runtime), id);

    if (!store_open(&container, err))
        return false;
    *state = store_state(&container, container_status(&container));
    return true;
}

bool container_processes(struct arena *arena, const struct runtime *runtime, const char *id, pid_list *pids,
                         struct error *err)
{
    OWNED_CONTAINER container = CONTAINER(arena, runtime_root(arena, runtime), id);

    *pids = (pid_list){0};
    if (!store_open(&container, err))
        return false;
    if (container_has_cleanly_ended(&container))
        return true;
    if (container.record.allocation.cgroup.directories.count == 0)
        return fail(err, "container %s has no cgroup, so its processes cannot be told from others", id);
    return cgroup_members(arena, &container.record.allocation.cgroup, pids, err);
}

bool container_inner_processes(struct arena *arena, const struct runtime *runtime, const char *id,
                               struct bytes *table, struct error *err)
{
    OWNED_CONTAINER container = CONTAINER(arena, runtime_root(arena, runtime), id);

    *table = (struct bytes){0};
    if (!store_open(&container, err))
        return false;

    const struct backend_kind *backend = backend_named(container.record.runs_on);
    return !backend->list || container_status(&container) != STATUS_RUNNING ||
           backend->list(arena, (pid_t)container.record.init.pid, table, err);
}

static const char *owner_of(struct arena *arena, const char *root, const char *id)
{
    struct stat status;

    if (stat(arena_format(arena, "%s/%s", root, id), &status) < 0)
        return "";

    const struct passwd *user = getpwuid(status.st_uid);
    return user ? arena_strdup(arena, user->pw_name) : arena_format(arena, "#%u", status.st_uid);
}

bool container_list(struct arena *arena, const struct runtime *runtime, state_list *states, struct error *err)
{
    const char *root = runtime_root(arena, runtime);
    string_list ids = {0};

    *states = (state_list){0};
    if (!store_list(arena, root, &ids, err))
        return false;
    FOR_EACH (id, ids) {
        struct state state;
        struct error unreadable;

        if (container_state(arena, runtime, *id, &state, &unreadable)) {
            state.owner = owner_of(arena, root, *id);
            LIST_PUSH(arena, *states, state);
        } else if (unreadable.code != ENOENT) {
            log_warning("load container %s: %s", *id, unreadable.message);
        }
    }
    return true;
}
