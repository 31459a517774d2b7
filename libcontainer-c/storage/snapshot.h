/* A snapshot is an image: the layers that a sandbox started from, and on top of them what it has written. Its
 * first snapshot copies its upper layer, and each later one adds a layer with what has changed since. A
 * project has a stack of its own, whose lowest layer also keeps the baseline. */
#pragma once

#include "libcontainer-c/storage/image_store.h"
#include "libcontainer-c/storage/layer_copy.h"
#include "libcontainer-c/storage/project.h"

/* The root, or the project. */
struct snapshot_part {
    const char *upper;    /* NULL if there is nothing to add */
    const char *manifest; /* the file that spares the next snapshot work; may be NULL */

    /* The rest is for snapshot.c. */
    struct layer_draft draft;
    struct layer_copy copy;
    string_list beneath;
};

struct snapshot {
    /* The caller describes the image, with the layers that the sandbox runs on, and must be holding those. */
    struct image image;
    struct snapshot_part root, project;
    const struct baseline *baseline; /* the project's */
    uint64_t storage_limit;
    struct layer_copy rules; /* only `id_offset`, `is_secret`, `context` and the two `omits_` */

    struct image_store store; /* starts as NO_IMAGE_STORE */
    bool is_saved;
};

#define OWNED_SNAPSHOT CLEANUP(snapshot_close) struct snapshot

/* Nothing may write to the upper layers during this call. `store` is runtime_images(). */
MUST_CHECK bool snapshot_copy(struct arena *arena, struct snapshot *snapshot, const char *store,
                              struct error *err);

/* The snapshot is on disk when this returns. It fails as image_save does. */
MUST_CHECK bool snapshot_save(struct arena *arena, struct snapshot *snapshot, enum image_naming naming,
                              struct error *err);

/* Removes all that a snapshot which was not saved has written. */
void snapshot_close(struct snapshot *snapshot);

/* Its baseline is NULL if the image has no project. */
struct project_origin snapshot_project_origin(struct arena *arena, const struct image_store *store,
                                              const struct image *image);

/* Lists the files of the image's project that it cannot show, because they have changed on the host. */
MUST_CHECK bool snapshot_list_stale(struct arena *arena, const struct image_store *store,
                                    const struct image *image, string_list *paths, struct error *err);
