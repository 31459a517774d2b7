#include "libcontainer-c/linux/cache.h"

#include "base/fd.h"
#include "base/log.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MOST_ENTRIES = 64, MOST_ENTRY_BYTES = 65536 };

static int open_private(const char *path)
{
    OWNED_FD folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (folder < 0 || fstat(folder, &status) < 0 || status.st_uid != geteuid() || (status.st_mode & 077))
        return -1;
    return fd_take(&folder);
}

/* An entry is its value followed by this, which also ties it to its name. */
static struct digest checksum(const struct digest *key, struct bytes value)
{
    struct hasher hasher = hasher_begin();

    hasher_add_text(&hasher, key->hex);
    hasher_add(&hasher, value.data, value.length);
    return hasher_end(&hasher);
}

bool cache_get(struct arena *arena, const char *folder, const struct digest *key, struct bytes *value)
{
    OWNED_FD fd = open_private(folder);
    struct error err;

    if (fd < 0 || !file_read(arena, fd, key->hex, MOST_ENTRY_BYTES, value, &err) ||
        value->length <= sizeof *key)
        return false;
    value->length -= sizeof *key;
    return memcmp(value->data + value->length, checksum(key, *value).hex, sizeof *key) == 0;
}

void cache_put(const char *folder, const struct digest *key, struct bytes value)
{
    OWNED_ARENA arena = {0};
    struct error err = {.message = "the folder is not private"};
    OWNED_FD fd = folder_make(folder, 0700, &err) ? open_private(folder) : -1;
    char *entry = arena_alloc(&arena, value.length + sizeof *key, 1);
    string_list names = {0};

    /* A host uses a handful of profiles; when there are many, starting over is eviction enough. */
    if (fd >= 0 && folder_list(&arena, fd, ".", LIST_ALL, &names, &err) && names.count >= MOST_ENTRIES)
        FOR_EACH (name, names)
            (void)unlinkat(fd, *name, 0);
    memcpy(mempcpy(entry, value.data, value.length), checksum(key, value).hex, sizeof *key);
    if (fd < 0 || !file_replace(fd, key->hex, entry, value.length + sizeof *key, 0600, &err))
        log_debug("not caching a filter in %s: %s", folder, err.message);
}
