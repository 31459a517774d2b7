/* A read-only bind still lets a workload connect to a socket beneath it. Where the kernel can, shut that. */
#include "libcontainer-c/backend/native/setup.h"

#include "base/fd.h"
#include "base/path.h"
#include "libcontainer-c/linux/landlock.h"

static bool is_folder(int fd)
{
    struct stat status;

    return fstat(fd, &status) < 0 || S_ISDIR(status.st_mode);
}

static bool holds_any(const char *folder, string_list paths)
{
    FOR_EACH (path, paths)
        if (path_within(*path, folder))
            return true;
    return false;
}

bool host_sockets_plan(struct setup *setup, struct error *err)
{
    const mount_list mounts = setup->config->mounts;
    const char **places = arena_alloc(setup->arena, mounts.count, sizeof *places);
    string_list shut = {0};

    for (size_t i = 0; i < mounts.count && setup->plan->enforced; i++) {
        if (!mounts.items[i].options.bind)
            continue;
        places[i] = fd_path(setup->arena, setup->trees[i]);
        if (!places[i])
            return fail_errno(err, "locate the mount %s", mounts.items[i].destination);
        if (mounts.items[i].sockets_shut && is_folder(setup->trees[i]))
            LIST_PUSH(setup->arena, shut, places[i]);
    }
    setup->shuts_sockets = shut.count > 0 && landlock_can_shut_sockets();

    /* Landlock's grant covers all that is mounted beneath, so a place that holds a shut one gets none. */
    for (size_t i = 0; i < mounts.count; i++)
        if (places[i] && !mounts.items[i].sockets_shut && !holds_any(places[i], shut))
            LIST_PUSH(setup->arena, setup->open_sockets, setup->trees[i]);
    return true;
}

/* After the last mount, because Landlock forbids mounting. */
bool host_sockets_shut(const struct setup *setup, struct error *err)
{
    return !setup->shuts_sockets ||
           landlock_shut_sockets(setup->root, setup->open_sockets.items, setup->open_sockets.count, err);
}
