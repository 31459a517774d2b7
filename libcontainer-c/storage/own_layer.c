/* Creates and removes the directories that hold lasting sandboxes' files. */
#include "libcontainer-c/storage/own_layer.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define STORE "/var/lib/runcage/layers/v1"

static int open_directory(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Sets errno on failure. */
static int open_locked(const char *path, int operation)
{
    OWNED_FD directory = open_directory(AT_FDCWD, path);

    return directory >= 0 && fd_lock(directory, operation) ? fd_take(&directory) : -1;
}

const char *own_layer_path(struct arena *arena, const char *execution)
{
    return arena_format(arena, STORE "/%s", execution);
}

/* The lock on the store keeps `gc` from finding the layer before it is locked itself. */
int own_layer_create(const char *path, struct error *err)
{
    if (!directory_make(STORE, 0700, err))
        return -1;

    OWNED_FD all = open_locked(STORE, LOCK_SH);
    const int layer = all < 0 || mkdir(path, 0700) < 0 ? -1 : open_locked(path, LOCK_EX);
    return layer >= 0 ? layer : fail_fd_errno(err, "create the sandbox's layer %s", path);
}

static bool move_to_top(int top, int parent, const struct dirent64 *entry)
{
    char name[32];

    text_format(name, sizeof name, "removed-%" PRIu64, (uint64_t)entry->d_ino);
    return renameat(parent, entry->d_name, top, name) == 0;
}

static bool clear_directory(int top, int directory, bool *found_any);

/* Sets errno on failure. */
static bool remove_entry(int top, int parent, const struct dirent64 *entry)
{
    if (unlinkat(parent, entry->d_name, 0) == 0)
        return true;
    if (errno != EISDIR)
        return false;
    if (unlinkat(parent, entry->d_name, AT_REMOVEDIR) == 0)
        return true;
    if (parent != top)
        return move_to_top(top, parent, entry);

    OWNED_FD directory = open_directory(top, entry->d_name);
    return directory >= 0 && clear_directory(top, directory, &(bool){false});
}

/* Takes one pass over a directory. Another `gc` may be at work on it too, so ENOENT is no failure. */
static bool clear_directory(int top, int directory, bool *found_any)
{
    struct dirent64 buffer[64];
    ssize_t length;

    while ((length = getdents64(directory, buffer, sizeof buffer)) > 0)
        for (ssize_t offset = 0; offset < length;) {
            const struct dirent64 *entry = (const void *)((const char *)buffer + offset);

            offset += entry->d_reclen;
            if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
                continue;
            *found_any = true;
            if (!remove_entry(top, directory, entry) && errno != ENOENT)
                return false;
        }
    return length == 0 || errno == ENOENT;
}

/* The workload chose how deep its tree is, so a walk could run out of descriptors, stack or PATH_MAX. Instead
 * each pass empties the directories at the top, and moves their subdirectories up for the next. */
bool own_layer_remove(const char *path, struct error *err)
{
    OWNED_FD top = open_directory(AT_FDCWD, path);
    bool cleared = top >= 0;

    for (bool found_any = true; cleared && found_any;) {
        found_any = false;
        cleared = lseek(top, 0, SEEK_SET) == 0 && clear_directory(top, top, &found_any);
    }
    return (cleared && rmdir(path) == 0) || errno == ENOENT || fail_errno(err, "remove %s", path);
}

/* Returns the lock of a layer that had none, or -1 with errno set. */
static int seize(const char *path)
{
    OWNED_FD all = open_locked(STORE, LOCK_EX);

    return all < 0 ? -1 : open_locked(path, LOCK_EX | LOCK_NB);
}

bool own_layers_collect_garbage(struct arena *arena, string_list *removed, struct error *err)
{
    string_list names;
    struct error unlisted;
    bool collected = true;

    if (!directory_list(arena, AT_FDCWD, STORE, LIST_DIRECTORIES, &names, &unlisted))
        return unlisted.code == ENOENT || fail(err, "%s", unlisted.message);
    FOR_EACH (name, names) {
        const char *path = path_resolve(arena, STORE, *name);
        OWNED_FD lock = seize(path);

        if (lock < 0 && (errno == EWOULDBLOCK || errno == ENOENT))
            continue;
        if (lock < 0 ? fail_errno(err, "lock %s", path) : own_layer_remove(path, err))
            LIST_PUSH(arena, *removed, path);
        else
            collected = false;
    }
    return collected;
}
