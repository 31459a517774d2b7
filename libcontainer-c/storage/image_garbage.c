/* Removes images, and the layers that nothing uses. */
#include "libcontainer-c/storage/image_store.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "libcontainer-c/storage/image_layers.h"
#include "libcontainer-c/storage/image_locks.h"
#include "libcontainer-c/storage/image_records.h"
#include "libcontainer-c/storage/own_layer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

struct garbage {
    const char *was, *is; /* its path before and after it was set aside */
};

typedef LIST(struct garbage) garbage_list;

static bool find_abandoned_drafts(struct arena *arena, const struct image_store *store, garbage_list *garbage,
                                  struct error *err)
{
    const char *staging = path_resolve(arena, store->path, "staging");
    string_list ids;

    if (!directory_list(arena, AT_FDCWD, staging, LIST_DIRECTORIES, &ids, err))
        return false;
    FOR_EACH (id, ids) {
        const char *path = path_resolve(arena, staging, *id);

        if (!hold_exists(store, *id))
            LIST_PUSH(arena, *garbage, (struct garbage){path, path});
    }
    return true;
}

/* A layer leaves by one rename, which is synced before its files go, so nobody ever finds half of it. */
static bool set_unused_layers_aside(struct arena *arena, const struct image_store *store,
                                    garbage_list *garbage, struct error *err)
{
    const char *layers = path_resolve(arena, store->path, "layers");
    const size_t before = garbage->count;
    image_list images;
    string_list ids;

    if (!images_list_all(arena, store, &images, err) ||
        !directory_list(arena, AT_FDCWD, layers, LIST_DIRECTORIES, &ids, err))
        return false;

    const string_list named = layer_set_of(arena, images);
    FOR_EACH (id, ids) {
        if (layer_set_has(named, *id) || hold_exists(store, *id))
            continue;

        const char *new_id = layer_new_id(arena, err);
        if (!new_id)
            return false;

        const struct garbage layer = {path_resolve(arena, layers, *id),
                                      arena_format(arena, "%s/staging/%s", store->path, new_id)};
        if (rename(layer.was, layer.is) < 0)
            return fail_errno(err, "remove %s", layer.was);
        LIST_PUSH(arena, *garbage, layer);
    }

    OWNED_FD directory = open(layers, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return garbage->count == before || fsync(directory) == 0 || fail_errno(err, "sync %s", layers);
}

/* The slow part, the removal of files, comes after the store is unlocked. */
bool image_store_collect_garbage(struct arena *arena, const char *path, string_list *removed,
                                 struct error *err)
{
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    garbage_list garbage = {0};
    bool collected = true;

    if (!path || (access(path, F_OK) < 0 && errno == ENOENT))
        return true;

    OWNED_FD locked =
        image_store_open(arena, path, &store, err) ? image_store_lock(&store, LOCK_EX, err) : -1;
    if (locked < 0 || !find_abandoned_drafts(arena, &store, &garbage, err) ||
        !set_unused_layers_aside(arena, &store, &garbage, err))
        return false;
    fd_close(&locked);
    FOR_EACH (item, garbage)
        if (own_layer_remove(item->is, err))
            LIST_PUSH(arena, *removed, item->was);
        else
            collected = false;
    return collected;
}

bool image_remove(const struct image_store *store, const char *tenant, const char *name, struct error *err)
{
    OWNED_ARENA arena = {0};

    return image_record_remove(store, tenant, name, err) &&
           image_store_collect_garbage(&arena, path_parent(&arena, store->path), &(string_list){0}, err);
}
