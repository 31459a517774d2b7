#include "libcontainer-c/storage/snapshot.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "spec/profile.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

/* These lie beside a layer's tree. The first marks a snapshot's layer that has no redirects. */
#define MERGEABLE "mergeable"
#define BASELINE "baseline"

/* Each layer slows the first lookup of every name, so past MAX_LOOSE_LAYERS at least MIN_MERGED become one.
 */
enum { MAX_LOOSE_LAYERS = 16, MIN_MERGED = 8 };

static const char *beside_tree(struct arena *arena, const struct image_store *store, const char *id,
                               const char *name)
{
    return path_resolve(arena, path_parent(arena, layer_tree(arena, store, id)), name);
}

/* Returns NULL if there is none, or if its layers have been removed since. */
static const struct manifest *find_manifest(struct arena *arena, const struct image_store *store,
                                            const char *path)
{
    struct manifest *manifest = arena_alloc(arena, 1, sizeof *manifest);
    struct error absent;

    if (!path || !manifest_read(arena, AT_FDCWD, path, manifest, &absent))
        return NULL;
    FOR_EACH (id, manifest->layers)
        if (!layer_hold(store, *id, &absent))
            return NULL;
    return manifest;
}

static bool copy_to_draft(struct arena *arena, struct snapshot *snapshot, struct snapshot_part *part,
                          const struct manifest *before, struct error *err)
{
    layer_copy_close(&part->copy);
    layer_discard(&part->draft);
    part->copy = snapshot->rules;
    part->copy.shown_as = part == &snapshot->root ? "" : "/workspace";
    part->copy.omits_secrets &= !before;
    part->copy.omits_git &= part == &snapshot->project;
    part->copy.before = before;
    return layer_begin(arena, &snapshot->store, &part->draft, err) &&
           layer_copy_run(arena, &part->copy, part->upper, part->draft.directory, err);
}

/* Only a copy of the whole upper layer can leave files out. */
static bool needs_whole_copy(const struct snapshot *snapshot, const struct error *err)
{
    return err->code == ERESTART || (err->code == EKEYREJECTED && snapshot->rules.omits_secrets);
}

static bool copy_part(struct arena *arena, struct snapshot *snapshot, struct snapshot_part *part,
                      string_list origin, struct error *err)
{
    if (!part->upper)
        return true;

    const bool is_whole = part == &snapshot->project && snapshot->rules.omits_git;
    const struct manifest *before = is_whole ? NULL : find_manifest(arena, &snapshot->store, part->manifest);

    if (copy_to_draft(arena, snapshot, part, before, err) ||
        (needs_whole_copy(snapshot, err) && copy_to_draft(arena, snapshot, part, NULL, err))) {
        part->beneath = part->copy.before ? part->copy.before->layers : origin;
        snapshot->rules.room = part->copy.room;
        return true;
    }
    if (err->code == EDQUOT && snapshot->storage_limit != NO_LIMIT) {
        fail(err, "snapshots and images would take more than limits.storage of %s: remove some first",
             quantity_format(snapshot->storage_limit, UNIT_BYTES).text);
        err->code = EDQUOT;
    }
    return false;
}

/* Files get their times from a clock that moves in ticks. A write in the same tick as the one before the copy
 * would look like no change to the next snapshot. */
static void await_tick(struct timespec began)
{
    struct backoff backoff = {.deadline_ms = clock_now_ms() + 100};
    struct timespec now;

    do
        clock_gettime(CLOCK_REALTIME_COARSE, &now);
    while ((now.tv_sec == began.tv_sec ? now.tv_nsec <= began.tv_nsec : now.tv_sec < began.tv_sec) &&
           backoff_wait(&backoff));
}

bool snapshot_copy(struct arena *arena, struct snapshot *snapshot, const char *store, struct error *err)
{
    const struct image *image = &snapshot->image;
    struct timespec began;

    clock_gettime(CLOCK_REALTIME, &began);
    if (!image_store_open(arena, store, &snapshot->store, err) ||
        !image_store_room(&snapshot->store, image->tenant, snapshot->storage_limit, &snapshot->rules.room,
                          err) ||
        !copy_part(arena, snapshot, &snapshot->root, image->layers, err) ||
        !copy_part(arena, snapshot, &snapshot->project, image->project_layers, err))
        return false;
    await_tick(began);
    return true;
}

static bool add_file(struct arena *arena, const struct layer_draft *draft, const char *name,
                     const void *bytes, size_t length, struct error *err)
{
    const char *path = path_resolve(arena, draft->directory, name);
    OWNED_FD file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);

    return (file >= 0 && fd_write_all(file, bytes, length) && fsync(file) == 0) ||
           fail_errno(err, "write %s", path);
}

/* Lays the draft on top of `layers`. `baseline` is NULL for the root. */
static bool stack_draft(struct arena *arena, const struct snapshot *snapshot, struct layer_draft *draft,
                        bool is_mergeable, const struct baseline *baseline, string_list *layers,
                        struct error *err)
{
    if (baseline && layers->count == 0 &&
        !add_file(arena, draft, BASELINE, baseline->header,
                  (size_t)(baseline->text - (const char *)baseline->header) + baseline->header->text_length,
                  err))
        return false;
    if ((is_mergeable && !add_file(arena, draft, MERGEABLE, "", 0, err)) ||
        !layer_commit(&snapshot->store, draft, err))
        return false;
    LIST_DETACH(arena, *layers);
    LIST_PUSH(arena, *layers, draft->id);
    return true;
}

/* Returns the index of the first layer to merge, or the count if it is too early for that. A layer that is
 * larger than all above it together stays, so that a big installation is not copied again and again. */
static size_t choose_merge(struct arena *arena, const struct image_store *store, string_list layers)
{
    uint64_t above = 0;
    size_t first = layers.count, loose = 0;

    for (size_t i = layers.count; i-- > 0; loose++) {
        uint64_t size = 0;

        if (access(beside_tree(arena, store, layers.items[i], MERGEABLE), F_OK) < 0 ||
            !layer_size(store, layers.items[i], &size, &(struct error){0}))
            break;
        if (loose < MIN_MERGED || size <= above)
            first = i;
        above += size;
    }
    return loose > MAX_LOOSE_LAYERS ? first : layers.count;
}

static bool merge_if_due(struct arena *arena, const struct snapshot *snapshot,
                         const struct baseline *baseline, string_list *layers, struct error *err)
{
    const size_t first = choose_merge(arena, &snapshot->store, *layers);
    OWNED_LAYER_DRAFT merged = {0};

    if (first == layers->count)
        return true;
    if (!layer_begin(arena, &snapshot->store, &merged, err))
        return false;
    for (size_t i = first; i < layers->count; i++) {
        OWNED_ARENA scratch = {0};
        OWNED_LAYER_COPY copy = {.shown_as = "", .room = UINT64_MAX};

        if (!layer_copy_run(&scratch, &copy, layer_tree(&scratch, &snapshot->store, layers->items[i]),
                            merged.directory, err))
            return fail_within(err, "merge layers");
    }
    layers->count = first;
    return stack_draft(arena, snapshot, &merged, true, baseline, layers, err);
}

/* A copy that has nothing to sync has found no change, and needs no layer. */
static bool save_part(struct arena *arena, const struct snapshot *snapshot, struct snapshot_part *part,
                      const struct baseline *baseline, string_list *layers, struct error *err)
{
    if (!part->upper)
        return true;
    *layers = part->beneath;
    if ((part->copy.unsynced_count > 0 || part->copy.has_more_unsynced) &&
        !(layer_copy_sync(&part->copy, &part->draft.is_synced, err) &&
          stack_draft(arena, snapshot, &part->draft, !part->copy.has_redirects, baseline, layers, err) &&
          merge_if_due(arena, snapshot, baseline, layers, err)))
        return false;
    part->copy.manifest.layers = *layers;
    return true;
}

/* If this fails, the manifest before it is still true of its own layers. */
static void keep_manifest(const struct snapshot_part *part)
{
    struct error err;

    if (part->upper && part->manifest && part->copy.omissions == 0 && !part->copy.omits_git &&
        !manifest_write(AT_FDCWD, part->manifest, &part->copy.manifest, &err))
        log_debug("%s", err.message);
}

bool snapshot_save(struct arena *arena, struct snapshot *snapshot, enum image_naming naming,
                   struct error *err)
{
    struct image *image = &snapshot->image;

    if (!save_part(arena, snapshot, &snapshot->root, NULL, &image->layers, err) ||
        !save_part(arena, snapshot, &snapshot->project, snapshot->baseline, &image->project_layers, err) ||
        !image_save(arena, &snapshot->store, image, naming, snapshot->storage_limit, err))
        return false;
    snapshot->is_saved = true;
    keep_manifest(&snapshot->root);
    keep_manifest(&snapshot->project);
    return true;
}

void snapshot_close(struct snapshot *snapshot)
{
    OWNED_ARENA arena = {0};
    const char *store = snapshot->store.locks < 0 ? NULL : path_parent(&arena, snapshot->store.path);
    struct error err;

    layer_copy_close(&snapshot->root.copy);
    layer_copy_close(&snapshot->project.copy);
    layer_discard(&snapshot->root.draft);
    layer_discard(&snapshot->project.draft);
    image_store_close(&snapshot->store);
    if (store && !snapshot->is_saved && !image_store_collect_garbage(&arena, store, &(string_list){0}, &err))
        log_warning("%s", err.message);
}

struct project_origin snapshot_project_origin(struct arena *arena, const struct image_store *store,
                                              const struct image *image)
{
    const string_list ids = image->project_layers;
    struct project_origin origin = {
        .baseline = ids.count > 0 ? beside_tree(arena, store, ids.items[0], BASELINE) : NULL};

    for (size_t i = ids.count; i-- > 0;)
        LIST_PUSH(arena, origin.layers, layer_tree(arena, store, ids.items[i]));
    return origin;
}

static bool has_redirects(struct arena *arena, const struct image_store *store, string_list ids)
{
    FOR_EACH (id, ids)
        if (access(beside_tree(arena, store, *id, MERGEABLE), F_OK) < 0)
            return true;
    return false;
}

/* A directory that has gone from its place may have been moved, and then still shows the host's files. */
static bool is_covered(string_list layers, bool has_moves, const char *path)
{
    FOR_EACH (tree, layers)
        if (layer_hides(*tree, path, !has_moves))
            return true;
    return false;
}

bool snapshot_list_stale(struct arena *arena, const struct image_store *store, const struct image *image,
                         string_list *paths, struct error *err)
{
    const struct project_origin origin = snapshot_project_origin(arena, store, image);
    CLEANUP(baseline_close) struct baseline baseline = {0};
    const bool has_moves = has_redirects(arena, store, image->project_layers);
    string_list changed = {0};

    *paths = (string_list){0};
    if (origin.baseline && !(baseline_open(AT_FDCWD, origin.baseline, &baseline, err) &&
                             baseline_list_stale(arena, &baseline, &changed, err)))
        return false;
    FOR_EACH (path, changed)
        if (!is_covered(origin.layers, has_moves, *path))
            LIST_PUSH(arena, *paths, arena_strdup(arena, *path));
    return true;
}
