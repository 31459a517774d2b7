/* Makes the scratch places, such as /tmp and /workspace, writable for the workload. In a read-only root each
 * is bound onto itself first, so that it stays writable and still shows what the image has there. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <unistd.h>

static bool may_write_in(const struct process_config *process, const struct stat *directory)
{
    bool in_group = process->user.gid == directory->st_gid;

    FOR_EACH (group, process->user.additional_gids)
        in_group |= *group == directory->st_gid;

    const unsigned shift = process->user.uid == directory->st_uid ? 6 : in_group ? 3 : 0;
    return (process->capabilities.effective & CAPABILITY(CAP_DAC_OVERRIDE)) ||
           (directory->st_mode >> shift & S_IRWXO) == S_IRWXO;
}

/* Gives the place to the workload's user, since without capabilities even user 0 can write only where the
 * permissions allow. A change in an engine's layer ends up in a committed image, so there a place that the
 * user can already write is left as it is. */
bool scratch_place_prepare(const struct setup *setup, const char *place, struct error *err)
{
    const struct process_config *process = setup->process;
    const bool in_layer = setup->plan->writes_to_layer;
    OWNED_FD existing = in_layer ? rootfs_open_listing(setup->root, place) : -1;
    struct stat status;

    if (existing >= 0 && fstat(existing, &status) == 0 && may_write_in(process, &status))
        return true;

    /* Symlinks on the way are not followed. Admission has not judged their targets, which would become
     * writable. */
    OWNED_FD directory = rootfs_straighten(setup->root, place, err)
                             ? rootfs_make(setup->root, place, NODE_DIRECTORY, err)
                             : -1;
    if (directory < 0)
        return false;
    if (fstat(directory, &status) < 0 || !S_ISDIR(status.st_mode))
        return fail(err, "%s in the image is not a folder", place);

    const bool shared =
        text_equal(place, "/tmp") || text_equal(place, "/var/tmp") || (status.st_mode & S_ISVTX);
    const mode_t mode = shared ? 01777 : (status.st_mode & 02777) | S_IRWXU;
    uint32_t uid = shared ? 0 : process->user.uid;
    uint32_t gid = shared ? 0 : process->user.gid;

    /* In an engine's layer, init does this from inside the user namespace, where the IDs need no
     * translating. */
    return (in_layer || ids_on_host(setup, &uid, &gid, err)) &&
           ((fchownat(directory, "", uid, gid, AT_EMPTY_PATH) == 0 &&
             fchmodat(directory, ".", mode, 0) == 0) ||
            fail_errno(err, "hand %s to the workload's user", place));
}

bool scratch_place_is_nested(const struct sandbox_plan *plan, const char *place)
{
    FOR_EACH (other, plan->scratch_places)
        if (!text_is_empty(path_within(place, *other)))
            return true;
    return false;
}

static bool bind_onto_itself(const struct setup *setup, size_t index, struct error *err)
{
    OWNED_FD directory = rootfs_open(setup->root, setup->plan->scratch_places.items[index], err);
    OWNED_FD tree = index < setup->place_trees.count ? setup->place_trees.items[index] : -1;

    if (directory >= 0 && tree < 0)
        tree = tree_clone(directory, true, err);
    return directory >= 0 && tree >= 0 && tree_attach(tree, directory, err);
}

bool scratch_places_open(struct setup *setup, struct error *err)
{
    const string_list places = setup->plan->scratch_places;

    FOR_EACH (place, places)
        if (setup->plan->writes_to_layer && !scratch_place_prepare(setup, *place, err))
            return fail_within(err, "scratch");
    if (!split_root_bind_parts(setup, err))
        return false;
    FOR_EACH (place, places)
        if (setup->config->root.readonly && !setup->splits_root &&
            !scratch_place_is_nested(setup->plan, *place) &&
            !bind_onto_itself(setup, (size_t)(place - places.items), err))
            return fail_within(err, "scratch at %s", *place);
    return !setup->plan->layered || setup->plan->lasting || report_tmpfs(setup, setup->scratch, err);
}
