/* Caches the host base, because copying /etc takes longer than a whole start. A copy's name is a hash of the
 * state of the host's files that went into it. After any change to those files the name differs, so the next
 * start makes a new copy, while running sandboxes keep the one that they have. */
#include "libcontainer-c/admission/host_base/host_base.h"

#include "base/fd.h"
#include "base/parts.h"
#include "base/path.h"
#include "base/version.h"
#include "libcontainer-c/admission/host_base/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#define WATCHED_FILE "watched"
#define DRAFT "draft"

enum { NAME_DIGITS = 16, MAX_WATCHED_BYTES = 16 << 20 };

static struct snapshot snapshot_begin(struct arena *arena, guarded_files guarded)
{
    struct snapshot snapshot = {
        .arena = arena, .guarded = guarded, .root = -1, .fingerprint = hasher_begin()};

    hasher_add_text(&snapshot.fingerprint, RUNCAGE_VERSION);
    return snapshot;
}

static const char *path_of(struct snapshot *snapshot, const char *cache)
{
    return arena_format(snapshot->arena, "%s/%.*s", cache, NAME_DIGITS,
                        hasher_end(&snapshot->fingerprint).hex);
}

/* Takes a shared lock on a copy, which marks it as in use, and returns the descriptor or -1. The path is
 * checked again once the lock is held, because a copy is renamed just before it is removed. */
static int hold(const char *path)
{
    OWNED_FD copy = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat held;
    struct stat named;

    return copy >= 0 && fd_lock(copy, LOCK_SH) && fstat(copy, &held) == 0 && stat(path, &named) == 0 &&
                   same_file(&held, &named)
               ? fd_take(&copy)
               : -1;
}

/* Returns the path of the copy that matches the host, or NULL if there is none. Errors are not reported,
 * because they will recur, with a message, when a new copy is made. */
static const char *hold_current(struct admission *admission, const char *cache, guarded_files guarded)
{
    OWNED_ARENA arena = {0};
    struct snapshot now = snapshot_begin(&arena, guarded);
    struct bytes packed;
    string_list watched;
    struct stat status;
    struct error err;

    if (!file_read(&arena, AT_FDCWD, path_resolve(&arena, cache, WATCHED_FILE), MAX_WATCHED_BYTES, &packed,
                   &err) ||
        !strings_unpack(&arena, packed, &watched, &err))
        return NULL;
    FOR_EACH (path, watched)
        if (!snapshot_watch(&now, *path, &status, &err))
            return NULL;

    const char *path = path_of(&now, cache);
    admission->base_lock = hold(path);
    return admission->base_lock >= 0 ? arena_strdup(admission->arena, path) : NULL;
}

/* Each copy is renamed before it is removed, so that an interrupted removal leaves nothing that could pass
 * for a complete copy. */
static bool remove_unused(const char *cache, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *draft = path_resolve(&arena, cache, DRAFT);
    string_list names;

    if (!directory_remove(draft, err) ||
        !directory_list(&arena, AT_FDCWD, cache, LIST_DIRECTORIES, &names, err))
        return false;
    FOR_EACH (name, names) {
        const char *path = path_resolve(&arena, cache, *name);
        OWNED_FD copy = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        if (copy >= 0 && fd_lock(copy, LOCK_EX | LOCK_NB) && rename(path, draft) == 0 &&
            !directory_remove(draft, err))
            return false;
    }
    return true;
}

static const char *make_and_hold(struct admission *admission, const char *cache, guarded_files guarded,
                                 struct error *err)
{
    OWNED_ARENA arena = {0};
    struct snapshot snapshot = snapshot_begin(&arena, guarded);
    const char *draft = path_resolve(&arena, cache, DRAFT);

    if (!remove_unused(cache, err) || !directory_make(draft, 0755, err))
        return NULL;

    OWNED_FD root = snapshot.root = open(draft, O_PATH | O_CLOEXEC);
    if (!snapshot_add_skeleton(&snapshot, err) || !snapshot_add_public_etc(&snapshot, err))
        return NULL;

    const struct bytes watched = strings_pack(&arena, snapshot.watched);
    const char *path = path_of(&snapshot, cache);
    if (!file_replace(AT_FDCWD, path_resolve(&arena, cache, WATCHED_FILE), watched.data, watched.length, 0600,
                      err))
        return NULL;

    /* ENOTEMPTY is fine: the name is a hash, so a copy that already has this name has the same content. */
    if ((rename(draft, path) < 0 && errno != ENOTEMPTY) || (admission->base_lock = hold(path)) < 0) {
        fail_errno(err, "put %s in place", path);
        return NULL;
    }
    return arena_strdup(admission->arena, path);
}

/* The cache is locked and then checked again, so that many simultaneous starts make only one copy. */
static const char *renew(struct admission *admission, const char *cache, guarded_files guarded,
                         struct error *err)
{
    if (!directory_make(cache, 0755, err))
        return NULL;

    OWNED_FD lock = open(cache, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || !fd_lock(lock, LOCK_EX)) {
        fail_errno(err, "lock %s", cache);
        return NULL;
    }

    const char *path = hold_current(admission, cache, guarded);
    return path ? path : make_and_hold(admission, cache, guarded, err);
}

const char *host_base_prepare(struct admission *admission, struct error *err)
{
    const char *cache = runtime_base(admission->arena);
    const guarded_files guarded = guarded_files_find(admission);
    const char *path = hold_current(admission, cache, guarded);

    if (path)
        return path;

    const mode_t callers_mask = umask(022);
    path = renew(admission, cache, guarded, err);
    umask(callers_mask);
    return path;
}
