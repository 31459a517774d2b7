/* Opens the image store, and keeps its locks. The kernel drops them when their holder dies. */
#include "libcontainer-c/storage/image_locks.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "spec/image_reference.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

bool image_store_open(struct arena *arena, const char *path, struct image_store *store, struct error *err)
{
    static const char *const parts[] = {"", "v1", "v1/layers", "v1/records", "v1/staging"};

    *store = NO_IMAGE_STORE;
    if (!path)
        return fail(err, "there is no place for images: set HOME or XDG_STATE_HOME");
    store->path = path_resolve(arena, path, "v1");

    /* This file is made last, so a store that has it is complete. */
    const char *locks = path_resolve(arena, store->path, "locks");
    store->locks = open(locks, O_RDONLY | O_CLOEXEC);
    if (store->locks < 0 && errno == ENOENT) {
        FOR_EACH_IN_ARRAY (part, parts)
            if (!directory_make(path_clean(arena, path_resolve(arena, path, *part)), 0700, err))
                return false;
        store->locks = open(locks, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    }
    return store->locks >= 0 || fail_errno(err, "open the image store %s", path);
}

void image_store_close(struct image_store *store)
{
    if (store->path)
        fd_close(&store->locks);
}

int image_store_lock(const struct image_store *store, int operation, struct error *err)
{
    OWNED_FD directory = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return directory >= 0 && fd_lock(directory, operation) ? fd_take(&directory)
                                                           : fail_fd_errno(err, "lock %s", store->path);
}

/* The byte's offset is the ID's first 60 bits. If two IDs share them, one layer merely stays for longer. */
static struct flock byte_of(const char *id, short type)
{
    char digits[16];

    text_format(digits, sizeof digits, "%s", id);
    return (struct flock){
        .l_type = type, .l_whence = SEEK_SET, .l_start = strtoll(digits, NULL, 16), .l_len = 1};
}

bool hold_take(const struct image_store *store, const char *id, struct error *err)
{
    struct flock byte = byte_of(id, F_RDLCK);

    return fcntl(store->locks, F_OFD_SETLK, &byte) == 0 || fail_errno(err, "hold layer %s", id);
}

bool hold_exists(const struct image_store *store, const char *id)
{
    struct flock byte = byte_of(id, F_WRLCK);

    return fcntl(store->locks, F_OFD_GETLK, &byte) < 0 || byte.l_type != F_UNLCK;
}

bool hold_stored_layer(const struct image_store *store, int locked, const char *id, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct stat status;

    if (!is_sha256_hex(id))
        return fail(err, "\"%.100s\" is not a layer's ID", id);
    if (fstatat(locked, arena_format(&arena, "layers/%s", id), &status, 0) < 0)
        return fail_errno(err, "find layer %s in %s", id, store->path);
    return hold_take(store, id, err);
}
