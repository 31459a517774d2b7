/* Finds out whether the root is a layer that an engine made for this one container, and so may be written.
 *
 * A config does not say. Being an overlay proves nothing, since `podman run --rootfs` and `ctr run --rootfs`
 * take any directory, including an image's or another container's. So the root must be exactly where the
 * engine that wrote the bundle keeps this container's layer. A root that is not recognised is never
 * written. */
#include "libcontainer-c/admission/gather.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/audit/query.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/user_namespace.h"
#include "spec/json.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>

/* Where the storage drivers of Docker, podman and CRI-O put a root, beneath the top of their store. */
static const struct driver {
    const char *name;
    const char *directory; /* the directory that holds one entry for each layer */
    bool is_union;         /* the root is LAYER/merged, and its writes are in LAYER/diff and LAYER/work */
} drivers[] = {
    {"overlay", "overlay", true},
    {"overlay2", "overlay2", true},
    {"fuse-overlayfs", "fuse-overlayfs", true},
    {"vfs", "vfs/dir", false},
    {"btrfs", "btrfs/subvolumes", false},
    {"zfs", "zfs/graph", false},
};

struct stored_layer {
    const struct driver *driver;
    const char *store;
    const char *path; /* its last name is the layer's ID */
};

/* Whether the pattern matches the path itself, and not only a directory above it. */
static bool matches_whole(struct arena *arena, const char *pattern, const char *path)
{
    return path_matches(pattern, path) && !path_matches(pattern, path_parent(arena, path));
}

static struct stored_layer find_in_store(struct arena *arena, const char *root)
{
    FOR_EACH_IN_ARRAY (driver, drivers) {
        const char *layer = driver->is_union ? path_parent(arena, root) : root;
        const char *store = path_parent(arena, path_parent(arena, layer));

        store = driver->is_union ? store : path_parent(arena, store);
        if ((!driver->is_union || text_equal(path_leaf(root), "merged")) &&
            text_equal(path_parent(arena, layer), path_resolve(arena, store, driver->directory)))
            return (struct stored_layer){driver, store, layer};
    }
    return (struct stored_layer){0};
}

/* Trouble is recorded as a gap, which stops the start. Guessing "not a layer" instead would put the
 * container's writes into scratch, where the engine would never see them. */
static void note_trouble(struct admission *admission, const struct error *err)
{
    note_unexamined(admission, NULL, "whether the root is the engine's layer for this container", err);
}

static bool index_gives_layer(struct admission *admission, const char *index, const char *id,
                              const char *layer)
{
    OWNED_ARENA scratch = {0};
    const struct json *containers = NULL;
    struct bytes text;
    struct error err;

    if (!file_read(&scratch, AT_FDCWD, index, JSON_MAX_BYTES, &text, &err) ||
        !json_parse(&scratch, index, text, JSON_STRICT, &containers, &err)) {
        if (err.code != ENOENT)
            note_trouble(admission, &err);
        return false;
    }
    JSON_FOR_EACH (container, containers)
        if (text_equal(record_text(container, "id"), id))
            return text_equal(record_text(container, "layer"), layer);
    return false;
}

/* podman and CRI-O keep the bundle in DRIVER-containers/ID/userdata, either in their store or in its
 * counterpart under /run. Index files in DRIVER-containers say which layer belongs to each container. */
static bool store_gives_layer(struct admission *admission, const struct stored_layer *layer)
{
    static const char *const indexes[] = {"volatile-containers.json", "containers.json"};
    struct arena *arena = admission->arena;
    const char *container = path_parent(arena, admission->bundle);
    const char *const directories[] = {
        arena_format(arena, "%s/%s-containers", layer->store, layer->driver->name),
        path_parent(arena, container),
    };

    if (!matches_whole(arena, "**/*-containers/*/userdata", admission->bundle))
        return false;
    FOR_EACH_IN_ARRAY (directory, directories)
        FOR_EACH_IN_ARRAY (index, indexes)
            if (index_gives_layer(admission, path_resolve(arena, *directory, *index), path_leaf(container),
                                  path_leaf(layer->path)))
                return true;
    return false;
}

/* Docker gives its user no way to choose the root, so with Docker's bundle, a root in Docker's store must be
 * the container's own. */
static bool is_dockers_bundle(const struct admission *admission)
{
    return matches_whole(admission->arena, "**/io.containerd.runtime.v2.task/moby*/*", admission->bundle);
}

/* containerd mounts the container's snapshot in the bundle. Docker, when it keeps its images in containerd,
 * mounts it under the container's ID. */
static bool is_mounted_snapshot(const struct admission *admission)
{
    struct arena *arena = admission->arena;
    const char *root = admission->rootfs;

    if (!admission->facts.root.self.mount_root ||
        !matches_whole(arena, "**/io.containerd.runtime.v2.task/*/*", admission->bundle))
        return false;
    return text_equal(root, path_resolve(arena, admission->bundle, "rootfs")) ||
           (is_dockers_bundle(admission) && matches_whole(arena, "**/rootfs/*/*", root) &&
            text_equal(path_leaf(root), path_leaf(admission->bundle)));
}

/* Returns the root's upper and work directories, or nothing unless the root is an overlay that names them by
 * absolute paths. */
static struct layer_facts find_overlay(struct admission *admission, mount_table table)
{
    struct error err;

    if (table.count == 0 && !mount_table_read(admission->arena, &table, &err))
        note_trouble(admission, &err);

    const struct mount_entry *mount = mount_table_find(table, mount_id_of(admission->handles.rootfs, NULL));
    if (!mount || !mount->upper || mount->upper[0] != '/')
        return (struct layer_facts){0};
    return (struct layer_facts){.path = mount->upper, .work = mount->work, .notes = mount->upper};
}

static struct layer_facts describe_stored(const struct admission *admission,
                                          const struct stored_layer *stored)
{
    struct arena *arena = admission->arena;
    const char *upper = path_resolve(arena, stored->path, "diff");

    if (stored->driver->is_union)
        return (struct layer_facts){
            .path = upper, .work = path_resolve(arena, stored->path, "work"), .notes = upper};

    /* Docker makes a new bundle for each start, and keeps what lasts in its store. */
    if (is_dockers_bundle(admission))
        return (struct layer_facts){
            .notes = arena_format(arena, "%s/containers/%s", stored->store, path_leaf(admission->bundle))};
    return (struct layer_facts){0};
}

/* Whether the root can be ID-mapped depends on its file system and on the kernel, so the only way to know is
 * to try. */
static bool can_map_ids(struct admission *admission)
{
    struct error err;
    OWNED_FD users = user_namespace_create_mirror(&err);
    OWNED_FD tree = users < 0 ? -1 : tree_clone(admission->handles.rootfs, false, &err);

    if (tree >= 0 && mount_set_id_mapping(tree, users, false, &err))
        return true;
    if (err.code != EINVAL && err.code != EPERM)
        note_trouble(admission, &err);
    return false;
}

void gather_layer(struct admission *admission, mount_table table)
{
    const struct stored_layer stored = find_in_store(admission->arena, admission->rootfs);
    struct layer_facts found;
    struct statvfs status;
    struct error err;

    if (admission->handles.rootfs < 0)
        return;
    if (is_mounted_snapshot(admission)) {
        found = find_overlay(admission, table);
    } else if (stored.driver && (is_dockers_bundle(admission) || store_gives_layer(admission, &stored))) {
        found = describe_stored(admission, &stored);
    } else {
        admission->facts.layer.unknown_driver = is_dockers_bundle(admission);
        return;
    }

    /* A snapshot that is mounted read-only is a view of the image, and not a layer of the container's own. */
    if (fstatvfs(admission->handles.rootfs, &status) < 0 && !fail_errno(&err, "examine the root"))
        note_trouble(admission, &err);
    else if (!(status.f_flag & ST_RDONLY))
        admission->facts.layer = (struct layer_facts){
            .path = found.path ? found.path : admission->rootfs,
            .work = found.work,
            .notes = found.notes ? found.notes : admission->bundle,
            .holds_image = !found.path,
            .can_map_ids = admission->profile->identity == IDENTITY_UNIQUE && can_map_ids(admission),
        };
}
