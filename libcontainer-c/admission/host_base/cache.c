/* To copy /etc takes longer than a whole start, so the copy is kept. Its name is a hash of the state of the
 * host's files that went into it. After any change to those the name is another, and the next start makes a
 * new copy, while the sandboxes that run keep the one that they have. */
#include "libcontainer-c/admission/host_base/host_base.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/parts.h"
#include "base/path.h"
#include "base/text.h"
#include "base/version.h"
#include "libcontainer-c/admission/host_base/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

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

/* The change time moves with a file's content, mode and owner, and with a directory's entries. */
bool snapshot_watch(struct snapshot *snapshot, const char *path, struct stat *status, struct error *err)
{
    if (lstat(path, status) < 0) {
        if (errno_is_trouble(errno))
            return fail_errno(err, "examine %s", path);
        *status = (struct stat){0};
    }

    const uint64_t state[] = {status->st_ino, (uint64_t)status->st_size, (uint64_t)status->st_ctim.tv_sec,
                              (uint64_t)status->st_ctim.tv_nsec,
                              guarded_files_describe(snapshot->guarded, status) != NULL};
    hasher_add(&snapshot->fingerprint, state, sizeof state);
    LIST_PUSH(snapshot->arena, snapshot->watched, path);
    return true;
}

static const char *path_of(struct snapshot *snapshot, const char *cache)
{
    return arena_format(snapshot->arena, "%s/%.*s", cache, NAME_DIGITS,
                        hasher_end(&snapshot->fingerprint).hex);
}

/* A copy is in use while anyone has a shared lock on it. One that is being removed has lost its name. */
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

/* NULL if there is none. Whatever goes wrong here will go wrong again, with a message, when one is made. */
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

/* Each gives up its name first, so that a removal that is cut short leaves nothing that passes for whole. */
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

    /* A copy that has this name already has this content too. */
    if ((rename(draft, path) < 0 && errno != ENOTEMPTY) || (admission->base_lock = hold(path)) < 0) {
        fail_errno(err, "put %s in place", path);
        return NULL;
    }
    return arena_strdup(admission->arena, path);
}

/* One at a time, so that a crowd of starts makes one copy. */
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
