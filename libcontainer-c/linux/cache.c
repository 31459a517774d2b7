/* Stores each cache entry as a file named after its key, with a checksum at its end. */
#include "libcontainer-c/linux/cache.h"

#include "base/fd.h"
#include "base/log.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MAX_ENTRIES = 64, MAX_ENTRY_BYTES = 65536 };

static int open_private(const char *path)
{
    OWNED_FD directory = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (directory < 0 || fstat(directory, &status) < 0 || status.st_uid != geteuid() ||
        (status.st_mode & 077))
        return -1;
    return fd_take(&directory);
}

/* An entry's file holds the value followed by this checksum. The checksum covers the key too, so a file that
 * was renamed does not pass. */
static struct digest checksum(const struct digest *key, struct bytes value)
{
    struct hasher hasher = hasher_begin();

    hasher_add_text(&hasher, key->hex);
    hasher_add(&hasher, value.data, value.length);
    return hasher_end(&hasher);
}

bool cache_get(struct arena *arena, const char *directory, const struct digest *key, struct bytes *value)
{
    OWNED_FD fd = open_private(directory);
    struct error err;

    if (fd < 0 || !file_read(arena, fd, key->hex, MAX_ENTRY_BYTES, value, &err) ||
        value->length <= sizeof *key)
        return false;
    value->length -= sizeof *key;
    return memcmp(value->data + value->length, checksum(key, *value).hex, sizeof *key) == 0;
}

void cache_put(const char *directory, const struct digest *key, struct bytes value)
{
    OWNED_ARENA arena = {0};
    struct error err = {.message = "the folder is not private"};
    OWNED_FD fd = directory_make(directory, 0700, &err) ? open_private(directory) : -1;
    char *entry = arena_alloc(&arena, value.length + sizeof *key, 1);
    string_list names = {0};

    /* A host normally uses only a handful of profiles, so emptying a full cache is eviction enough. */
    if (fd >= 0 && directory_list(&arena, fd, ".", LIST_ALL, &names, &err) && names.count >= MAX_ENTRIES)
        FOR_EACH (name, names)
            (void)unlinkat(fd, *name, 0);
    memcpy(mempcpy(entry, value.data, value.length), checksum(key, value).hex, sizeof *key);
    if (fd < 0 || !file_replace(fd, key->hex, entry, value.length + sizeof *key, 0600, &err))
        log_debug("not caching a filter in %s: %s", directory, err.message);
}
