/* The store of layers and images. A snapshot and a built template are images too.
 *
 *     STORE/v1/layers/ID/tree           a layer in overlayfs's format, with the image's own, unshifted owners
 *     STORE/v1/layers/ID/size           what it takes on disk, in bytes
 *     STORE/v1/records/OWNER/NAME.json  an image; OWNER and NAME are hashes, since both are clients' text
 *     STORE/v1/staging/ID               a layer that is being made or removed
 *     STORE/v1/locks                    the holds, as locks on single bytes
 *
 * "v1" is the format's version. A layer never changes, and stays while a record names it or a process holds
 * it. Layers and records appear by a rename once they are on disk, so a crash leaves only garbage. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { MAX_IMAGE_LAYERS = 256, MAX_IMAGE_NAME = 512, MAX_TENANT_IMAGES = 4096 };

enum image_kind { IMAGE_PULLED, IMAGE_IMPORTED, IMAGE_SNAPSHOT, IMAGE_BUILT };

/* What lies beneath the lowest layer. */
enum image_bottom { BOTTOM_NOTHING, BOTTOM_HOST_BASE, BOTTOM_ROOTFS };

struct image {
    const char *name;
    const char *tenant; /* NULL for the operator, whose images, but not snapshots, every tenant may use */
    enum image_kind kind;
    const char *digest;  /* "sha256:HEX"; image_save derives one from the layers if this is NULL */
    uint64_t created_ms; /* since 1970; image_save takes the present if this is 0 */
    enum image_bottom bottom;
    const char *rootfs;         /* the directory, for BOTTOM_ROOTFS */
    string_list layers;         /* IDs, the lowest first. None occurs twice, which overlayfs would refuse. */
    string_list env;            /* NAME=VALUE */
    const char *workdir, *user; /* may be NULL */

    /* Only snapshots and builds have these. */
    string_list project_layers; /* kept and counted like `layers` */
    const char *sandbox;        /* the ID of the sandbox that it was taken from, or NULL */
    const char *details;        /* any text that its maker needs later, or NULL */
};

typedef LIST(struct image) image_list;

/* An open store. Whatever is held through it stays held until every copy of `locks` is closed, so a forked
 * child that keeps that one descriptor keeps the layers. To let go of some layers only, open a second. */
struct image_store {
    const char *path; /* STORE/v1 */
    int locks;
};

#define OWNED_IMAGE_STORE CLEANUP(image_store_close) struct image_store
#define NO_IMAGE_STORE ((struct image_store){.locks = -1})

/* `path` is runtime_images(), and may be NULL, which fails. Creates the store if there is none. */
MUST_CHECK bool image_store_open(struct arena *arena, const char *path, struct image_store *store,
                                 struct error *err);
void image_store_close(struct image_store *store);

const char *image_kind_name(enum image_kind kind);
MUST_CHECK bool image_name_check(const char *name, struct error *err);

/* Finds the tenant's image of that name, or else the operator's, and holds its layers. A name that is not
 * found as it stands is tried as a reference: "python" is "docker.io/library/python:latest". Fails with the
 * code ENOENT if there is none. */
MUST_CHECK bool image_find(struct arena *arena, const struct image_store *store, const char *tenant,
                           const char *name, struct image *image, struct error *err);

/* List one owner's images, and everyone's, the newest first. They hold nothing. */
MUST_CHECK bool images_list(struct arena *arena, const struct image_store *store, const char *tenant,
                            image_list *images, struct error *err);
MUST_CHECK bool images_list_all(struct arena *arena, const struct image_store *store, image_list *images,
                                struct error *err);

enum image_naming { IMAGE_NEW, IMAGE_REPLACE };

/* Records an image whose layers the caller holds. It is on disk when this returns. Fails with the code EEXIST
 * if the name is taken and `naming` is IMAGE_NEW, and with EDQUOT if the owner would then keep more than
 * `storage_limit` bytes (a profile's max_storage, or NO_LIMIT). After a failure, close the store and call
 * image_store_collect_garbage to free the new layers. */
MUST_CHECK bool image_save(struct arena *arena, const struct image_store *store, struct image *image,
                           enum image_naming naming, uint64_t storage_limit, struct error *err);

/* Removes an image of this very owner, and then the layers that nothing uses. Fails with the code ENOENT if
 * there is none. */
MUST_CHECK bool image_remove(const struct image_store *store, const char *tenant, const char *name,
                             struct error *err);

/* How many more bytes an owner may keep, for refusing before the work is done. A shared layer counts once,
 * and a tenant is not charged for the layers of the operator's images. */
MUST_CHECK bool image_store_room(const struct image_store *store, const char *tenant, uint64_t storage_limit,
                                 uint64_t *room, struct error *err);

/* Removes the layers that no record names and nobody holds, the caller included, and what killed writers have
 * left. It adds their paths to `removed`. A store that does not exist is no failure. */
MUST_CHECK bool image_store_collect_garbage(struct arena *arena, const char *path, string_list *removed,
                                            struct error *err);

/* The directory to mount. */
const char *layer_tree(struct arena *arena, const struct image_store *store, const char *id);

/* Fails with the code ENOENT if the layer is not in the store. */
MUST_CHECK bool layer_hold(const struct image_store *store, const char *id, struct error *err);
MUST_CHECK bool layer_size(const struct image_store *store, const char *id, uint64_t *bytes,
                           struct error *err);

/* A layer in the making. */
struct layer_draft {
    const char
        *directory;   /* holds `tree`, and all that is in it stays with the layer; NULL after the commit */
    const char *tree; /* an empty directory, to be filled or replaced by a rename */
    const char *id;   /* random, unless the caller sets it to a SHA-256 of the content before the commit */
    bool is_synced;   /* the caller has synced all that it has written, so the file system need not be */
};

#define OWNED_LAYER_DRAFT CLEANUP(layer_discard) struct layer_draft

MUST_CHECK bool layer_begin(struct arena *arena, const struct image_store *store, struct layer_draft *draft,
                            struct error *err);

/* Measures the tree, syncs it, moves it into the store as `draft->id` and holds it. If the store has that
 * layer already, it holds that one instead. */
MUST_CHECK bool layer_commit(const struct image_store *store, struct layer_draft *draft, struct error *err);

/* Removes a draft that was not committed. It accepts a zeroed one. */
void layer_discard(struct layer_draft *draft);
