#include "libcontainer-c/audit/chain.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "libcontainer-c/audit/journal.h"
#include "libcontainer-c/audit/line.h"
#include "libcontainer-c/audit/rotation.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

enum { BLOCK_BYTES = 8192 };

struct head {
    uint64_t seq;
    struct digest hash;
    bool torn; /* the last line has no newline: its writer died, or the disk was full */
};

static int open_log(const char *path, struct error *err)
{
    const int flags = O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    OWNED_ARENA arena = {0};
    OWNED_FD fd = open(path, flags, 0600);
    struct stat status;

    if (fd < 0 && errno == ENOENT) {
        if (!folder_make(path_parent(&arena, path), 0700, err))
            return -1;
        fd = open(path, flags, 0600);
    }
    if (fd < 0 || fstat(fd, &status) < 0)
        fail_errno(err, "open");
    else if (!S_ISREG(status.st_mode))
        fail(err, "it is not a regular file");
    else if ((status.st_mode & 077) && fchmod(fd, 0600) < 0)
        fail_errno(err, "make it private");
    else
        return fd_take(&fd);
    return -1;
}

bool chain_check(const char *path, struct error *err)
{
    OWNED_FD fd = open_log(path, err);

    return fd >= 0 || fail_within(err, "audit log %s", path);
}

/* These three leave the cause of a failure in errno. */
static bool find_line_start(int fd, off_t end, off_t *start)
{
    char block[BLOCK_BYTES];

    for (*start = end; *start > 0;) {
        const size_t length = (size_t)MIN(*start, BLOCK_BYTES);

        *start -= (off_t)length;
        if (pread(fd, block, length, *start) != (ssize_t)length)
            return false;

        const char *newline = memrchr(block, '\n', length);
        if (newline) {
            *start += newline - block + 1;
            break;
        }
    }
    return true;
}

static bool hash_range(int fd, off_t start, off_t end, struct digest *hash)
{
    struct hasher hasher = hasher_begin();
    char block[BLOCK_BYTES];

    for (; start < end; start += BLOCK_BYTES) {
        const size_t length = (size_t)MIN(end - start, BLOCK_BYTES);

        if (pread(fd, block, length, start) != (ssize_t)length)
            return false;
        hasher_add(&hasher, block, length);
    }
    *hash = hasher_end(&hasher);
    return true;
}

static bool read_seq(int fd, off_t start, uint64_t *seq)
{
    char opening[OPENING_BYTES] = "";

    if (pread(fd, opening, sizeof opening - 1, start) < 0)
        return false;
    opening[strcspn(opening, "\n")] = '\0';
    *seq = line_seq_of(opening);
    return true;
}

static bool read_head(int fd, off_t size, struct head *head)
{
    char last = '\n';
    off_t start = 0;

    *head = (struct head){.hash = {CHAIN_START}};
    if (size == 0)
        return true;
    if (pread(fd, &last, 1, size - 1) != 1)
        return false;
    head->torn = last != '\n';

    const off_t end = head->torn ? size : size - 1;
    if (!find_line_start(fd, end, &start) || !hash_range(fd, start, end, &head->hash) ||
        !read_seq(fd, start, &head->seq))
        return false;
    while (head->seq == 0 && start > 0)
        if (!find_line_start(fd, start - 1, &start) || !read_seq(fd, start, &head->seq))
            return false;
    return true;
}

/* The lock is on the file, and whoever held it before may have rotated that away. */
static int lock_current(const char *path, bool writing, struct error *err)
{
    for (;;) {
        OWNED_FD fd = writing ? open_log(path, err) : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        struct stat held;
        struct stat named;

        if (fd < 0 && writing)
            return -1;
        if (fd < 0 || !fd_lock(fd, writing ? LOCK_EX : LOCK_SH) || fstat(fd, &held) < 0) {
            fail_errno(err, "open %s", path);
            return -1;
        }
        if (!S_ISREG(held.st_mode)) {
            fail(err, "%s is %s", path, S_ISDIR(held.st_mode) ? "a directory" : "not a regular file");
            return -1;
        }
        if (stat(path, &named) == 0 && same_file(&held, &named))
            return fd_take(&fd);
    }
}

int chain_lock_for_reading(const char *path, struct error *err)
{
    return lock_current(path, false, err);
}

/* The log, locked. */
struct appender {
    struct arena *arena;
    const struct audit_settings *log;
    int fd;
    off_t size;
    struct head head;
    rotated_files older; /* listed only when the current file has no record yet */
};

static void appender_close(struct appender *appender)
{
    fd_close(&appender->fd);
}

/* A file with no record yet goes on from the newest of the older ones. */
static bool inherit_head(struct appender *appender, struct error *err)
{
    struct head inherited;

    if (!rotation_list(appender->arena, appender->log->path, &appender->older, err))
        return false;
    if (appender->older.count == 0)
        return true;

    const char *newest = appender->older.items[appender->older.count - 1].path;
    OWNED_FD fd = open(newest, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !read_head(fd, lseek(fd, 0, SEEK_END), &inherited))
        return fail_errno(err, "read the last record of %s", newest);
    appender->head.seq = inherited.seq;
    if (appender->size == 0)
        appender->head.hash = inherited.hash;
    return true;
}

/* A log that cannot be rotated grows instead, since nothing may run unrecorded. */
static bool appender_open(struct appender *appender, struct error *err)
{
    for (;;) {
        appender->fd = lock_current(appender->log->path, true, err);
        if (appender->fd < 0)
            return false;
        appender->size = lseek(appender->fd, 0, SEEK_END);
        if (appender->size < 0 || !read_head(appender->fd, appender->size, &appender->head))
            return fail_errno(err, "read its last record");
        if (appender->head.seq == 0)
            return inherit_head(appender, err);
        if ((uint64_t)appender->size < appender->log->max_bytes)
            return true;
        if (!rotation_retire(appender->log->path, appender->head.seq, err)) {
            log_warning("%s", err->message);
            return true;
        }
        fd_close(&appender->fd);
    }
}

static bool sync_log(const struct appender *appender)
{
    if (!appender->log->sync)
        return true;

    /* A new file's name is in its folder. */
    OWNED_FD folder = appender->size > 0 ? -1
                                         : open(path_parent(appender->arena, appender->log->path),
                                                O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fdatasync(appender->fd) == 0 && (appender->size > 0 || fsync(folder) == 0);
}

static bool append_one(struct appender *appender, record_members *members, const void *subject,
                       struct bytes *line, struct error *err)
{
    struct json_writer *writer = json_begin(appender->arena, JSON_ONE_LINE);
    const struct head head = appender->head;

    json_open_object(writer, NULL);
    json_put_u64(writer, "v", AUDIT_VERSION);
    json_put_u64(writer, "seq", head.seq + 1);
    json_put_string(writer, "prev", head.hash.hex);
    json_put_string(writer, "time", clock_timestamp().text);
    members(subject, writer);
    json_close_object(writer);

    const struct bytes text = json_end(writer);
    if ((head.torn && !fd_write_all(appender->fd, "\n", 1)) ||
        !fd_write_all(appender->fd, text.data, text.length) || !sync_log(appender)) {
        fail_errno(err, "append");
        return ftruncate(appender->fd, appender->size) == 0 ? false
                                                            : fail_within(err, "part of a record is left");
    }
    *line = text;
    appender->size += (off_t)text.length + head.torn;
    appender->head = (struct head){.seq = head.seq + 1, .hash = digest_of(text.data, text.length - 1)};

    /* The file is the record; the journal has a copy. */
    if (appender->log->journal && !journal_send(text, err))
        log_warning("%s", err->message);
    return true;
}

static void put_pruned(const void *through, struct json_writer *writer)
{
    json_put_string(writer, "event", "pruned");
    json_put_u64(writer, "through", *(const uint64_t *)through);
}

/* Said in the chain before it is done, so that `audit verify` can tell it from tampering. */
static void prune(struct appender *appender)
{
    const rotated_files expired = rotation_expired(appender->older, appender->log);
    struct bytes line;
    struct error err;

    if (expired.count > 0 &&
        append_one(appender, put_pruned, &expired.items[expired.count - 1].last_seq, &line, &err))
        FOR_EACH (file, expired)
            (void)unlink(file->path);
}

bool chain_append(struct arena *arena, const struct audit_settings *log, record_members *members,
                  const void *subject, struct bytes *line, struct error *err)
{
    CLEANUP(appender_close) struct appender appender = {.arena = arena, .log = log, .fd = -1};

    if (!appender_open(&appender, err))
        return fail_within(err, "audit log %s", log->path);
    prune(&appender);
    return append_one(&appender, members, subject, line, err) || fail_within(err, "audit log %s", log->path);
}
