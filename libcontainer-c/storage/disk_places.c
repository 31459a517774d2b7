/* Opens a sandbox's layer and volumes, and counts how far each has grown beyond its baseline. */
#include "libcontainer-c/storage/disk_places.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/path.h"
#include "libcontainer-c/storage/project.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/xattr.h>

/* A larger saved baseline is corrupt. No disk holds this much, and sums of such figures cannot overflow. */
static const int64_t max_baseline = INT64_C(1) << 56;

/* Saves `*baseline`, unless an earlier run has saved one, which is then loaded instead. Failure sets
 * errno. */
static bool exchange_baseline(const char *directory, const char *attribute, struct disk_usage *baseline)
{
    if (setxattr(directory, attribute, baseline, sizeof *baseline, XATTR_CREATE) == 0)
        return true;
    if (errno == EPERM)
        return false;

    const ssize_t length = getxattr(directory, attribute, baseline, sizeof *baseline);
    bool valid = length == sizeof *baseline;

    FOR_EACH_IN_ARRAY (figure, baseline->of)
        valid = valid && *figure >= 0 && *figure <= max_baseline;
    if (!valid && length >= 0)
        errno = ERANGE;
    return valid;
}

/* A baseline is kept in an extended attribute, so that it outlasts a restart and is deleted with the
 * container. The workload must not be able to change it, so the attribute is a `trusted` one. A rootless
 * runtime cannot set those, and uses the prefix `user.overlay`, which an overlay hides, on a directory that
 * is not the workload's root. The 1 in the name is the format's version. */
static bool settle_baseline(const struct layer_facts *layer, struct disk_place *place, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct digest id = digest_of(place->path, strlen(place->path));
    const char *trusted = arena_format(&arena, "trusted.runcage.1.%.16s", id.hex);
    const char *user = arena_format(&arena, "user.overlay.runcage.1.%.16s", id.hex);

    if (exchange_baseline(layer->path, trusted, &place->baseline))
        return true;

    const bool is_rootless = errno == EPERM;
    return (is_rootless && exchange_baseline(layer->notes, user, &place->baseline)) ||
           fail_errno(err, "note the size of %s in an attribute of %s", place->path,
                      is_rootless ? layer->notes : layer->path);
}

static void add_growth(struct disk_usage *usage, struct disk_usage now, struct disk_usage baseline)
{
    for (enum disk_resource resource = 0; resource < DISK_RESOURCES; resource++)
        usage->of[resource] += MAX(now.of[resource] - baseline.of[resource], 0);
}

static bool count_place(const struct disk_place *place, struct disk_count *count, struct disk_usage *usage,
                        struct error *err)
{
    *usage = (struct disk_usage){0};
    return disk_count_tree(count, place->fd, usage, err) || fail_within(err, "%s", place->path);
}

bool disk_places_count(const struct disk_places *places, struct disk_count *count, struct disk_usage *usage,
                       struct error *err)
{
    struct disk_usage now;

    FOR_EACH (place, places->list) {
        if (!count_place(place, count, &now, err))
            return false;
        add_growth(usage, now, place->baseline);
    }
    return true;
}

/* A volume may be mounted twice, or a subdirectory of it separately. Only the outermost place is kept, so
 * that each file is counted once. */
static bool add_place(struct arena *arena, struct disk_places *places, const char *path,
                      struct disk_place added, struct error *err)
{
    OWNED_FD fd = open(path, O_PATH | O_CLOEXEC);
    const char *name = fd < 0 ? NULL : fd_path(arena, fd);
    struct stat status;
    size_t kept = 0;

    if (!name || fstat(fd, &status) < 0)
        return fail_errno(err, "open %s", path);
    FOR_EACH (place, places->list)
        if (path_within(name, place->path))
            return true;
    FOR_EACH (place, places->list) {
        if (path_within(place->path, name))
            fd_close(&place->fd);
        else
            places->list.items[kept++] = *place;
    }
    places->list.count = kept;
    added.fd = fd_take(&fd);
    added.path = name;
    added.device = status.st_dev;
    LIST_PUSH(arena, places->list, added);
    return true;
}

/* A project's baseline lies in the sandbox's own layer, but the workload did not write it. */
static struct disk_place own_layer_place(struct arena *arena, const char *layer)
{
    struct disk_place place = {.charge = CHARGE_ALL, .is_layer = true};
    struct stat status;

    if (stat(path_resolve(arena, layer, PROJECT_BASELINE), &status) == 0)
        place.baseline.of[DISK_BYTES] = status.st_blocks * S_BLKSIZE;
    return place;
}

bool disk_places_open(struct arena *arena, const struct sandbox_plan *plan, const struct layer_facts *layer,
                      const struct handles *handles, struct disk_places *places, struct error *err)
{
    const struct disk_place in_layer = {.charge = plan->layer_holds_image ? CHARGE_GROWTH : CHARGE_ALL,
                                        .is_layer = true};

    if (plan->lasting && !add_place(arena, places, layer->path, own_layer_place(arena, layer->path), err))
        return false;
    if (plan->writes_to_layer && (!add_place(arena, places, plan->layer_path, in_layer, err) ||
                                  (layer->work && !add_place(arena, places, layer->work, in_layer, err))))
        return false;
    FOR_EACH (mount, plan->config.mounts)
        if (mount->charge != CHARGE_NOTHING &&
            !add_place(arena, places, fd_link(handles->sources.items[mount->fact]).path,
                       (struct disk_place){.charge = mount->charge}, err))
            return false;

    OWNED_DISK_COUNT count = {0};
    FOR_EACH (place, places->list) {
        struct disk_usage now;

        if (!count_place(place, &count, &now, err))
            return false;
        if (place->charge == CHARGE_GROWTH) {
            place->baseline = now;
            if (plan->writes_to_layer && !settle_baseline(layer, place, err))
                return false;
        }
        add_growth(&places->usage, now, place->baseline);
    }
    return true;
}

void disk_places_close(struct disk_places *places)
{
    FOR_EACH (place, places->list)
        fd_close(&place->fd);
}
