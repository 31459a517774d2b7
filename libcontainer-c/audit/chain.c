/* Appends to the audit log under its lock, and keeps rotation, pruning and the head file consistent with the
 * chain. */
#include "libcontainer-c/audit/chain.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/audit/index_file.h"
#include "libcontainer-c/audit/journal.h"
#include "libcontainer-c/audit/rotation.h"
#include "libcontainer-c/audit/tail.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

static int open_private(const char *path, int more_flags, struct error *err)
{
    const int flags = more_flags | O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    OWNED_ARENA arena = {0};
    OWNED_FD fd = open(path, flags, 0600);
    struct stat status;

    if (fd < 0 && errno == ENOENT) {
        if (!directory_make(path_parent(&arena, path), 0700, err))
            return -1;
        fd = open(path, flags, 0600);
    }
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_fd_errno(err, "open");
    if (!S_ISREG(status.st_mode))
        return fail_fd(err, "it is not a regular file");
    if ((status.st_mode & 077) && fchmod(fd, 0600) < 0)
        return fail_fd_errno(err, "make it private");
    return fd_take(&fd);
}

static int open_head(const char *path, struct error *err)
{
    const int fd = open_private(path, 0, err);

    return fd >= 0 ? fd : fail_fd_within(err, "the chain's head %s (audit.head)", path);
}

bool chain_check_head(const char *path, struct error *err)
{
    OWNED_FD fd = open_head(path, err);

    return fd >= 0;
}

bool chain_check(const char *path, struct error *err)
{
    OWNED_FD fd = open_private(path, O_APPEND, err);

    return fd >= 0 || fail_within(err, "audit log %s", path);
}

/* Opens and locks the log's current file. The previous holder of the lock may have rotated that file away, so
 * this retries until the locked file is still the one at `path`. */
static int lock_current(const char *path, bool writing, struct error *err)
{
    for (;;) {
        OWNED_FD fd =
            writing ? open_private(path, O_APPEND, err) : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        struct stat held;
        struct stat named;

        if (fd < 0 && writing)
            return -1;
        if (fd < 0 || !fd_lock(fd, writing ? LOCK_EX : LOCK_SH) || fstat(fd, &held) < 0)
            return fail_fd_errno(err, "open %s", path);
        if (!S_ISREG(held.st_mode))
            return fail_fd(err, "%s is %s", path,
                           S_ISDIR(held.st_mode) ? "a directory" : "not a regular file");
        if (stat(path, &named) == 0 && same_file(&held, &named))
            return fd_take(&fd);
    }
}

int chain_lock_for_reading(const char *path, struct error *err)
{
    return lock_current(path, false, err);
}

bool chain_read_head(const struct audit_settings *log, struct chain_head *head, struct error *err)
{
    /* The lock only keeps a writer from being between the record and the head. A failure to take it is
     * ignored here, because reading the log itself will report the same failure. */
    OWNED_FD lock = lock_current(log->path, false, err);
    OWNED_FD fd = open(log->head, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

    *head = (struct chain_head){0};
    if (fd < 0)
        return errno == ENOENT || fail_errno(err, "open the chain's head %s", log->head);
    return head_read(fd, log->head, head, err);
}

/* The state of one append. The log is locked for as long as `fd` is open. */
struct appender {
    struct arena *arena;
    const struct audit_settings *log;
    int fd;
    int head_fd; /* -1 if the head is to stay as it is */
    off_t size;
    struct tail tail;
    rotated_files older; /* listed only when the current file has no record yet */
};

static void appender_close(struct appender *appender)
{
    fd_close(&appender->head_fd);
    fd_close(&appender->fd);
}

/* Just after a rotation the current file has no record, so the chain continues from the newest rotated
 * file. */
static bool inherit_tail(struct appender *appender, struct error *err)
{
    struct tail inherited;

    if (!rotation_list(appender->arena, appender->log->path, &appender->older, err))
        return false;
    if (appender->older.count == 0)
        return true;

    const char *newest = appender->older.items[appender->older.count - 1].path;
    OWNED_FD fd = open(newest, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !tail_read(fd, lseek(fd, 0, SEEK_END), &inherited))
        return fail_errno(err, "read the last record of %s", newest);
    appender->tail.last.seq = inherited.last.seq;
    if (appender->size == 0)
        appender->tail.last.hash = inherited.last.hash;
    return true;
}

/* Locks the log, and rotates it if it is full. If rotation fails the file simply grows, because nothing may
 * run unrecorded. */
static bool appender_open(struct appender *appender, struct error *err)
{
    for (;;) {
        appender->fd = lock_current(appender->log->path, true, err);
        if (appender->fd < 0)
            return false;
        appender->size = lseek(appender->fd, 0, SEEK_END);
        if (appender->size < 0 || !tail_read(appender->fd, appender->size, &appender->tail))
            return fail_errno(err, "read its last record");
        if (appender->tail.last.seq == 0)
            return inherit_tail(appender, err);
        if ((uint64_t)appender->size < appender->log->max_bytes)
            return true;
        if (!rotation_retire(appender->log->path, appender->tail.last.seq, err)) {
            log_warning("%s", err->message);
            return true;
        }
        fd_close(&appender->fd);
    }
}

/* Sets `*lost` if the log no longer has the record that the head names. If that record and all before it are
 * gone while later ones remain, pruning may have removed them, so `audit verify` is left to judge. */
static bool look_for_head(const struct appender *appender, const struct chain_head *head, bool *lost,
                          struct error *err)
{
    const char *path = appender->log->path;
    struct chain_head found = appender->tail.last;
    rotated_files older;

    if (found.seq >= head->seq && !text_equal(found.hash.hex, head->hash.hex)) {
        if (!rotation_list(appender->arena, path, &older, err))
            return false;
        for (size_t i = older.count; i > 0 && older.items[i - 1].last_seq >= head->seq; i--)
            path = older.items[i - 1].path;

        OWNED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
        const off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
        if (size < 0 || !tail_find(fd, size, head->seq, &found))
            return fail_errno(err, "read %s", path);
        if (found.seq == 0)
            return true;
    }
    *lost = !text_equal(found.hash.hex, head->hash.hex);
    return true;
}

/* If the log's end has been cut off, the next record is chained to the head's hash, so that the gap stays
 * visible in the log. If the head cannot be read or compared, it is left untouched and the record is still
 * written. */
static void follow_head(struct appender *appender)
{
    const char *path = appender->log->head;
    struct chain_head head;
    struct error err;
    bool lost = false;

    if (!path)
        return;
    appender->head_fd = open_head(path, &err);
    if (appender->head_fd < 0 || !head_read(appender->head_fd, path, &head, &err) ||
        (head.seq > 0 && !look_for_head(appender, &head, &lost, &err))) {
        log_warning("%s", err.message);
        fd_close(&appender->head_fd);
    } else if (lost) {
        log_warning("audit log %s: record %" PRIu64 " was removed or changed (see \"runcage audit verify\")",
                    appender->log->path, head.seq);
        appender->tail.last = (struct chain_head){MAX(head.seq, appender->tail.last.seq), head.hash};
    }
}

static bool sync_log(const struct appender *appender)
{
    if (!appender->log->sync)
        return true;

    /* A new file survives a crash only if its directory is synced too. */
    OWNED_FD directory = appender->size > 0 ? -1
                                            : open(path_parent(appender->arena, appender->log->path),
                                                   O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fdatasync(appender->fd) == 0 && (appender->size > 0 || fsync(directory) == 0);
}

static bool append_one(struct appender *appender, enum record_version version, record_members *members,
                       const void *subject, struct bytes *line, struct error *err)
{
    struct json_writer *writer = json_begin(appender->arena, JSON_ONE_LINE);
    const struct tail tail = appender->tail;

    json_open_object(writer, NULL);
    json_put_u64(writer, "v", version);
    json_put_u64(writer, "seq", tail.last.seq + 1);
    json_put_string(writer, "prev", tail.last.hash.hex);
    json_put_string(writer, "time", clock_timestamp().text);
    members(subject, writer);
    json_close_object(writer);

    const struct bytes text = json_end(writer);
    if ((tail.torn && !fd_write_all(appender->fd, "\n", 1)) ||
        !fd_write_all(appender->fd, text.data, text.length) || !sync_log(appender)) {
        fail_errno(err, "append");
        return ftruncate(appender->fd, appender->size) == 0 ? false
                                                            : fail_within(err, "part of a record is left");
    }
    *line = text;
    appender->size += (off_t)text.length + tail.torn;
    appender->tail = (struct tail){.last = {tail.last.seq + 1, digest_of(text.data, text.length - 1)}};

    /* The head is written second, so that it never names a record that the log lacks. If this write fails,
     * the head merely falls behind. */
    if (appender->head_fd >= 0 &&
        !head_write(appender->head_fd, appender->log->head, &appender->tail.last, err))
        log_warning("%s", err->message);

    /* The journal only gets a copy, so a failure here is just a warning. */
    if (appender->log->journal && !journal_send(text, err))
        log_warning("%s", err->message);
    return true;
}

static void put_pruned(const void *through, struct json_writer *writer)
{
    json_put_string(writer, "event", "pruned");
    json_put_u64(writer, "through", *(const uint64_t *)through);
}

/* Deletes expired files. A `pruned` record is written first, so that `audit verify` can tell the deletion
 * from tampering. */
static void prune(struct appender *appender)
{
    const rotated_files expired = rotation_expired(appender->older, appender->log);
    struct bytes line;
    struct error err;

    if (expired.count > 0 && append_one(appender, RECORD_VERSION, put_pruned,
                                        &expired.items[expired.count - 1].last_seq, &line, &err))
        FOR_EACH (file, expired) {
            index_forget(appender->log->path, file->path);
            (void)unlink(file->path);
        }
}

bool chain_append(struct arena *arena, const struct audit_settings *log, enum record_version version,
                  record_members *members, const void *subject, struct bytes *line, struct error *err)
{
    CLEANUP(appender_close) struct appender appender = {.arena = arena, .log = log, .fd = -1, .head_fd = -1};

    if (!appender_open(&appender, err))
        return fail_within(err, "audit log %s", log->path);
    follow_head(&appender);
    prune(&appender);
    return append_one(&appender, version, members, subject, line, err) ||
           fail_within(err, "audit log %s", log->path);
}

static bool move_into(struct arena *arena, const char *directory, const char *path, struct error *err)
{
    return rename(path, path_resolve(arena, directory, path_leaf(path))) == 0 ||
           fail_errno(err, "move %s to %s", path, directory);
}

/* Moves the whole log into the archive directory. The current file moves last, because its lock is what keeps
 * writers waiting. */
static bool archive(struct arena *arena, const struct audit_settings *log, struct chain_reset *reset,
                    struct error *err)
{
    OWNED_FD lock = lock_current(log->path, true, err);
    OWNED_FD head = lock < 0 ? -1 : open_head(log->head, err);
    rotated_files older;

    if (head < 0 || !rotation_list(arena, log->path, &older, err))
        return false;

    /* A damaged head must not stop a reset, since it is one of the reasons to do one. */
    if (!head_read(head, log->head, &reset->previous, err))
        reset->previous = (struct chain_head){0};
    if (!directory_remove(index_directory_path(arena, log->path), err))
        return false;
    if (mkdir(reset->archive, 0700) < 0)
        return fail_errno(err, "make %s", reset->archive);
    FOR_EACH (file, older)
        if (!move_into(arena, reset->archive, file->path, err))
            return false;
    if (ftruncate(head, 0) < 0 || fsync(head) < 0)
        return fail_errno(err, "clear the chain's head %s", log->head);
    return move_into(arena, reset->archive, log->path, err);
}

static void put_reset(const void *subject, struct json_writer *writer)
{
    const struct chain_reset *reset = subject;

    json_put_string(writer, "event", "reset");
    json_put_string(writer, "archive", reset->archive);
    json_put_u64(writer, "previousSeq", reset->previous.seq);
    json_put_string(writer, "previousHead", reset->previous.seq > 0 ? reset->previous.hash.hex : NULL);
}

bool chain_reset(struct arena *arena, const struct audit_settings *log, struct chain_reset *reset,
                 struct error *err)
{
    struct bytes line;

    reset->archive = arena_format(arena, "%s.before-%s", log->path, clock_timestamp().text);
    return (archive(arena, log, reset, err) || fail_within(err, "audit log %s", log->path)) &&
           chain_append(arena, log, RECORD_VERSION, put_reset, reset, &line, err);
}
