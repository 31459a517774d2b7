/* Streams a file's bytes out of the sandbox, or into it. */
#include "cmd/agent/operations/operations.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/output.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

static char buffer[64 << 10];

bool contents_copy(int from, int to)
{
    for (;;) {
        const ssize_t got = TEMP_FAILURE_RETRY(read(from, buffer, sizeof buffer));

        if (got <= 0 || !fd_write_all(to, buffer, (size_t)got))
            return got == 0;
    }
}

static bool check_regular(const char *path, const struct stat *status, struct error *err)
{
    if (S_ISDIR(status->st_mode))
        return fail_as(err, EISDIR, "%s is a directory", path);
    return S_ISREG(status->st_mode) || fail_as(err, EINVAL, "%s is not a regular file", path);
}

/* A FIFO or device could keep the caller waiting for ever, or never end. Merely opening a FIFO would release
 * whoever waits at its other end, so the path is looked at first. */
static int open_regular(const char *path, int flags, struct stat *status, struct error *err)
{
    if (stat(path, status) == 0 && !check_regular(path, status, err))
        return -1;

    OWNED_FD file = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, DEFFILEMODE);
    if (file < 0 || fstat(file, status) < 0)
        return fail_fd_errno(err, "open %s", path);
    return check_regular(path, status, err) ? fd_take(&file) : -1;
}

/* Hashes the file's first `most` bytes, and sends them to `to` unless that is -1. Sets errno on failure. */
static bool read_start(int file, uint64_t most, int to, struct digest *hash)
{
    struct hasher hasher = hasher_begin();

    for (ssize_t got = 1; got > 0 && most > 0; most -= (uint64_t)got) {
        got = TEMP_FAILURE_RETRY(read(file, buffer, MIN(most, sizeof buffer)));
        if (got < 0 || (to >= 0 && !output_write(to, buffer, (size_t)got)))
            return false;
        hasher_add(&hasher, buffer, (size_t)got);
    }
    *hash = hasher_end(&hasher);
    return true;
}

/* A log that has only grown is no reason to fail, since what was sent is the file as it once was. Only
 * reading it again tells that from a file that was rewritten. */
static bool is_unchanged(int file, const struct stat *before, const struct digest *sent)
{
    struct stat now;
    struct digest again;

    if (fstat(file, &now) < 0 || now.st_size < before->st_size)
        return false;
    if (now.st_size == before->st_size && now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == before->st_mtim.tv_nsec)
        return true;
    return lseek(file, 0, SEEK_SET) == 0 && read_start(file, (uint64_t)before->st_size, -1, &again) &&
           text_equal(again.hex, sent->hex);
}

bool operate_read(const struct operation *operation, struct error *err)
{
    const char *path = operation->path;
    struct stat status;
    struct digest sent;
    OWNED_FD file = open_regular(path, O_RDONLY, &status, err);

    if (file < 0)
        return false;

    /* The files of /proc have bytes, but report no size. */
    const bool has_size = status.st_size > 0;
    if (!read_start(file, has_size ? (uint64_t)status.st_size : UINT64_MAX, STDOUT_FILENO, &sent))
        return fail_errno(err, "read %s", path);
    return !has_size || is_unchanged(file, &status, &sent) ||
           fail_as(err, ESTALE, "%s changed while it was being read", path);
}

/* The file that is being written. */
static struct {
    int file;
    const char *new_path; /* NULL if the file was there before */
} unfinished;

/* A part of the file could pass for the whole, and would keep a full disk full. */
static void discard_unfinished(void)
{
    (void)!(unfinished.new_path ? unlink(unfinished.new_path) : ftruncate(unfinished.file, 0));
}

static void give_up(int number)
{
    (void)number;
    discard_unfinished();
    _exit(ECANCELED);
}

/* The mode is set before the bytes come, or others could read a private file meanwhile. */
static bool fill(const struct operation *operation, int file, struct error *err)
{
    const char *path = operation->path;

    if (operation->mode.set && fchmod(file, (mode_t)operation->mode.value) < 0)
        return fail_errno(err, "change the mode of %s", path);
    if (!contents_copy(STDIN_FILENO, file))
        return fail_errno(err, "write %s", path);
    return attributes_apply(operation, err) && metadata_replace(path, operation->metadata, err);
}

/* The file is written in place, as by cp and by E2B, so that its hard links, and programs that have it open
 * or watch it, see the new bytes. */
bool operate_write(const struct operation *operation, struct error *err)
{
    const char *path = operation->path;
    struct stat status;
    const bool is_new = lstat(path, &status) < 0;
    sigset_t held;

    sigemptyset(&held);
    sigaddset(&held, SIGTERM);
    if (is_new && !parents_make(operation, path, err))
        return false;

    /* The warden sends SIGTERM if the client goes away before the file's end. */
    (void)sigprocmask(SIG_BLOCK, &held, NULL);
    OWNED_FD file = open_regular(path, O_WRONLY | O_CREAT | O_TRUNC, &status, err);
    if (file < 0)
        return false;
    unfinished.file = file;
    unfinished.new_path = is_new ? path : NULL;
    (void)signal(SIGTERM, give_up);
    (void)sigprocmask(SIG_UNBLOCK, &held, NULL);

    const bool filled = fill(operation, file, err);
    (void)signal(SIGTERM, SIG_IGN);
    if (!filled)
        discard_unfinished();
    return filled && entry_print(path, err);
}
