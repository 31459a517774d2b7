/* Blocks the host's Unix sockets. A read-only bind still lets a workload connect to a socket beneath it, so
 * Landlock forbids that where the kernel is new enough.
 *
 * Under that rule a process can reach only the sockets that its own Landlock domain made, and the sockets
 * beneath the places that it is granted. The mounts that the workload can write are granted, so that init, an
 * exec and a pod's other containers still reach each other. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/landlock.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/protocol/messages.h"

/* Returns a number that tells a place apart from whatever may take over its path later, or 0. A mount is
 * known by its ID. A scratch place that is not a mount is known by its inode number, plus a bit that no mount
 * ID has. */
static uint64_t identify(int place)
{
    bool is_mount = false;
    const uint64_t id = mount_id_of(place, &is_mount);
    struct stat status;

    return is_mount || id == 0 ? id : fstat(place, &status) < 0 ? 0 : status.st_ino | UINT64_C(1) << 62;
}

/* A Landlock grant covers everything mounted beneath it, so a place with a blocked bind beneath it gets no
 * grant. */
static bool grant(struct setup *setup, int place, string_list blocked, struct error *err)
{
    const char *path = fd_path(setup->arena, place);
    const uint64_t id = identify(place);

    if (!path || id == 0)
        return true;
    FOR_EACH (bind, blocked)
        if (path_within(*bind, path))
            return true;
    LIST_PUSH(setup->arena, setup->sockets.open_mounts, id);
    return message_send(setup->channel, &(struct message){.kind = MESSAGE_OPEN_MOUNT, .number = id}, -1, err);
}

bool host_sockets_plan(struct setup *setup, struct error *err)
{
    const mount_list mounts = setup->config->mounts;
    string_list blocked = {0};

    for (size_t i = 0; i < mounts.count; i++) {
        struct stat status;

        if (!mounts.items[i].sockets_shut ||
            (fstat(setup->trees[i], &status) == 0 && !S_ISDIR(status.st_mode)))
            continue;
        LIST_PUSH(setup->arena, blocked, fd_path(setup->arena, setup->trees[i]));
        if (!blocked.items[blocked.count - 1])
            return fail_errno(err, "locate the mount %s", mounts.items[i].destination);
    }
    setup->sockets.shut = blocked.count > 0 && landlock_can_shut_sockets();
    if (!setup->sockets.shut)
        return true;
    for (size_t i = 0; i < mounts.count; i++)
        if ((mounts.items[i].options.bind ? !mounts.items[i].sockets_shut
                                          : text_equal(mounts.items[i].type, "tmpfs")) &&
            !grant(setup, setup->trees[i], blocked, err))
            return false;
    FOR_EACH (place, setup->plan->scratch_places) {
        OWNED_FD directory = rootfs_open(setup->root, *place, err);

        if (directory >= 0 && !grant(setup, directory, blocked, err))
            return false;
    }
    return message_say(setup->channel, MESSAGE_SOCKETS_SHUT, err);
}

/* By the time of an exec the workload may have redirected a path, so the path is granted only if it still
 * leads to the place that init identified. */
static void open_if_granted(const struct setup *setup, const char *path, fd_list *places)
{
    struct error absent;
    OWNED_FD place = rootfs_open(setup->root, path, &absent);
    const uint64_t id = place < 0 ? 0 : identify(place);

    FOR_EACH (granted, setup->sockets.open_mounts)
        if (*granted == id && place >= 0)
            LIST_PUSH(setup->arena, *places, fd_take(&place));
}

/* This must come after the last mount, because a process under Landlock cannot mount. */
bool host_sockets_block(const struct setup *setup, struct error *err)
{
    fd_list places = {0};

    if (!setup->sockets.shut)
        return true;
    FOR_EACH (mount, setup->config->mounts)
        open_if_granted(setup, mount->destination, &places);
    FOR_EACH (place, setup->plan->scratch_places)
        open_if_granted(setup, *place, &places);
    return landlock_shut_sockets(setup->root, places.items, places.count, err);
}
