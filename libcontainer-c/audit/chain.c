#include "libcontainer-c/audit/chain.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/fd.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"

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

/* Every record starts the same way, so its number is found without parsing all of it. */
static bool read_seq(int fd, off_t start, uint64_t *seq)
{
    static const char key[] = ",\"seq\":";
    char opening[64] = "";

    if (pread(fd, opening, sizeof opening - 1, start) < 0)
        return false;
    opening[strcspn(opening, "\n")] = '\0';

    char *digits = text_starts_with(opening, "{\"v\":") ? strstr(opening, key) : NULL;
    char *comma = digits ? strchr(digits + 1, ',') : NULL;
    if (comma)
        *comma = '\0';
    if (!comma || !number_parse_u64(digits + strlen(key), seq))
        *seq = 0;
    return true;
}

static bool read_head(int fd, off_t size, struct head *head)
{
    char last = '\n';
    off_t start = 0;

    *head = (struct head){0};
    memset(head->hash.hex, '0', sizeof head->hash.hex - 1);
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

static bool append_locked(int fd, record_members *members, const void *subject, struct error *err)
{
    OWNED_ARENA arena = {0};
    const off_t size = lseek(fd, 0, SEEK_END);
    struct head head;

    if (size < 0 || !read_head(fd, size, &head))
        return fail_errno(err, "read its last record");

    struct json_writer *writer = json_begin(&arena, JSON_ONE_LINE);
    json_open_object(writer, NULL);
    json_put_u64(writer, "v", AUDIT_VERSION);
    json_put_u64(writer, "seq", head.seq + 1);
    json_put_string(writer, "prev", head.hash.hex);
    json_put_string(writer, "time", clock_timestamp().text);
    members(subject, writer);
    json_close_object(writer);

    const struct bytes line = json_end(writer);
    if ((!head.torn || fd_write_all(fd, "\n", 1)) && fd_write_all(fd, line.data, line.length))
        return true;
    fail_errno(err, "append");
    return ftruncate(fd, size) == 0 ? false : fail_within(err, "part of a record is left");
}

bool chain_append(const char *path, record_members *members, const void *subject, struct error *err)
{
    OWNED_FD fd = open_log(path, err);

    if (fd >= 0 && (fd_lock(fd, LOCK_EX) || fail_errno(err, "lock")) &&
        append_locked(fd, members, subject, err))
        return true;
    return fail_within(err, "audit log %s", path);
}
