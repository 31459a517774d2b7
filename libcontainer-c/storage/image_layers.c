/* Makes, finds and measures the image store's layers. */
#include "libcontainer-c/storage/image_layers.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/log.h"
#include "base/number.h"
#include "libcontainer-c/storage/disk_usage.h"
#include "libcontainer-c/storage/image_locks.h"
#include "libcontainer-c/storage/own_layer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

const char *layer_tree(struct arena *arena, const struct image_store *store, const char *id)
{
    return arena_format(arena, "%s/layers/%s/tree", store->path, id);
}

bool layer_hold(const struct image_store *store, const char *id, struct error *err)
{
    OWNED_FD locked = image_store_lock(store, LOCK_SH, err);

    return locked >= 0 && hold_stored_layer(store, locked, id, err);
}

bool layer_size(const struct image_store *store, const char *id, uint64_t *bytes, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *path = arena_format(&arena, "%s/layers/%s/size", store->path, id);
    struct bytes text;

    return file_read(&arena, AT_FDCWD, path, 32, &text, err) &&
           (number_parse_u64(text.data, bytes) || fail(err, "%s is damaged", path));
}

const char *layer_new_id(struct arena *arena, struct error *err)
{
    uint8_t random[32];

    if (getrandom(random, sizeof random, 0) == sizeof random)
        return arena_strdup(arena, digest_of(random, sizeof random).hex);
    fail_errno(err, "make a layer's ID");
    return NULL;
}

bool layer_begin(struct arena *arena, const struct image_store *store, struct layer_draft *draft,
                 struct error *err)
{
    OWNED_FD locked = image_store_lock(store, LOCK_SH, err);

    *draft = (struct layer_draft){.id = locked < 0 ? NULL : layer_new_id(arena, err)};
    if (!draft->id || !hold_take(store, draft->id, err))
        return false;
    draft->directory = arena_format(arena, "%s/staging/%s", store->path, draft->id);
    draft->tree = arena_format(arena, "%s/tree", draft->directory);
    return (mkdir(draft->directory, 0700) == 0 && mkdir(draft->tree, 0755) == 0 &&
            chmod(draft->tree, 0755) == 0) ||
           fail_errno(err, "create %s", draft->tree);
}

static bool record_size(int directory, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_DISK_COUNT count = {0};
    struct disk_usage usage = {0};

    if (!disk_count_tree(&count, directory, &usage, err))
        return false;

    const char *size =
        arena_format(&arena, "%" PRId64, usage.of[DISK_BYTES] + usage.of[DISK_FILES] * BYTES_PER_INODE);
    OWNED_FD file = openat(directory, "size", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return (file >= 0 && fd_write_all(file, size, strlen(size)) && fsync(file) == 0) ||
           fail_errno(err, "record a layer's size");
}

static bool publish(const struct image_store *store, struct layer_draft *draft, struct error *err)
{
    OWNED_FD locked = image_store_lock(store, LOCK_SH, err);

    if (locked < 0)
        return false;

    OWNED_FD layers = openat(locked, "layers", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (layers >= 0 && renameat2(AT_FDCWD, draft->directory, layers, draft->id, RENAME_NOREPLACE) == 0)
        draft->directory = NULL;
    else if (errno != EEXIST)
        return fail_errno(err, "move %s into the store", draft->directory);
    return hold_stored_layer(store, locked, draft->id, err) && fd_lock(locked, LOCK_UN) &&
           (fsync(layers) == 0 || fail_errno(err, "sync the image store"));
}

/* One syncfs costs far less than an fsync of each of a layer's many files. */
bool layer_commit(const struct image_store *store, struct layer_draft *draft, struct error *err)
{
    OWNED_FD directory = open(draft->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (directory < 0)
        return fail_errno(err, "open %s", draft->directory);
    if (!record_size(directory, err) ||
        ((draft->is_synced ? fsync : syncfs)(directory) < 0 && !fail_errno(err, "sync a layer")) ||
        !publish(store, draft, err))
        return false;
    layer_discard(draft);
    return true;
}

void layer_discard(struct layer_draft *draft)
{
    struct error err;

    if (draft->directory && !own_layer_remove(draft->directory, &err))
        log_warning("%s; `runcage gc` will try again", err.message);
    draft->directory = NULL;
}
