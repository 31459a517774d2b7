/* Streams a file's bytes out of the sandbox, or into it. */
#include "cmd/agent/operations/operations.h"

#include "base/digest.h"
#include "base/draft.h"
#include "base/fd.h"
#include "base/output.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

/* A file is overwritten in place if neither it nor its new bytes are as large as this. */
enum { IN_PLACE_BYTES = 1 << 20 };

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

/* What is to be undone if the file is not finished. A part of it could pass for the whole, and would keep a
 * full disk full. */
static struct {
    const char *made_path; /* is removed */
    int empty_file;        /* is emptied again; -1 for none */
} unfinished = {.empty_file = -1};

static void discard_unfinished(void)
{
    if (unfinished.made_path)
        (void)unlink(unfinished.made_path);
    else if (unfinished.empty_file >= 0)
        (void)!ftruncate(unfinished.empty_file, 0);
}

static void give_up(int number)
{
    (void)number;
    discard_unfinished();
    _exit(ECANCELED);
}

/* The warden sends SIGTERM if the client goes away before the file's end. It takes effect only while input is
 * awaited, and never halfway through a change. */
static void allow_cancel(bool allowed)
{
    sigset_t term;

    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    (void)sigprocmask(allowed ? SIG_UNBLOCK : SIG_BLOCK, &term, NULL);
}

static bool take_all_input(const char *path, int file, struct error *err)
{
    allow_cancel(true);

    const bool taken = contents_copy(STDIN_FILENO, file) || fail_errno(err, "write %s", path);
    allow_cancel(false);
    return taken;
}

/* Reads until the input ends or IN_PLACE_BYTES have come. */
static bool take_start_of_input(const char *path, struct bytes *start, struct error *err)
{
    static char room[IN_PLACE_BYTES];
    ssize_t got = 1;

    *start = (struct bytes){room, 0};
    allow_cancel(true);
    while (got > 0 && start->length < sizeof room) {
        got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, room + start->length, sizeof room - start->length));
        start->length += (size_t)MAX(got, 0);
    }
    allow_cancel(false);
    return got >= 0 || fail_errno(err, "write %s", path);
}

/* This comes before the bytes, or others could read a private file meanwhile. */
static bool set_mode(const struct operation *operation, int file, struct error *err)
{
    return !operation->mode.set || fchmod(file, (mode_t)operation->mode.value) == 0 ||
           fail_errno(err, "change the mode of %s", operation->path);
}

static bool describe(const struct operation *operation, struct error *err)
{
    return attributes_apply(operation, err) && metadata_replace(operation->path, operation->metadata, err);
}

/* For a file that is missing or empty, and so has nothing to lose. */
static bool fill(const struct operation *operation, struct error *err)
{
    const char *path = operation->path;
    struct stat status;
    const bool is_new = lstat(path, &status) < 0;

    if (is_new && !parents_make(operation, path, err))
        return false;

    OWNED_FD file = open_regular(path, O_WRONLY | O_CREAT | O_TRUNC, &status, err);
    if (file < 0)
        return false;
    unfinished.empty_file = file;
    unfinished.made_path = is_new ? path : NULL;
    if (set_mode(operation, file, err) && take_all_input(path, file, err) && describe(operation, err))
        return true;
    discard_unfinished();
    return false;
}

static bool write_at(int file, struct bytes text, size_t from, size_t to)
{
    return lseek(file, (off_t)from, SEEK_SET) >= 0 && fd_write_all(file, text.data + from, to - from);
}

/* The part that needs more room is written first, so that a full disk leaves the old bytes as they were. */
static bool overwrite(const char *path, int file, size_t old_length, struct bytes text, struct error *err)
{
    const size_t shared = MIN(old_length, text.length);

    if (write_at(file, text, shared, text.length) && write_at(file, text, 0, shared))
        return text.length >= old_length || ftruncate(file, (off_t)text.length) == 0 ||
               fail_errno(err, "write %s", path);
    fail_errno(err, "write %s", path);
    (void)!ftruncate(file, (off_t)old_length);
    return false;
}

/* Writes `start` and the rest of the input to a new file, which takes the old one's name once it is whole. */
static bool replace(const struct operation *operation, mode_t old_mode, struct bytes start, struct error *err)
{
    struct arena *arena = operation->arena;
    const char *path = operation->path;
    const char *real = fd_real_path(arena, path, 0);
    const char *directory = real ? path_parent(arena, real) : NULL;
    OWNED_FD parent = real ? open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    OWNED_DRAFT draft = draft_in(parent, arena_format(arena, "%d", getpid()));

    if (parent < 0 || !draft_create_file(&draft, S_IRUSR | S_IWUSR))
        return fail_errno(err, "write %s", path);
    unfinished.made_path = draft.named ? path_resolve(arena, directory, draft.name) : NULL;
    if (!fd_write_all(draft.fd, start.data, start.length))
        return fail_errno(err, "write %s", path);
    if (!take_all_input(path, draft.fd, err))
        return false;

    const mode_t mode = operation->mode.set ? (mode_t)operation->mode.value : old_mode & ACCESSPERMS;
    return (fchmod(draft.fd, mode) == 0 && draft_publish(&draft, path_leaf(real), true)) ||
           fail_errno(err, "replace %s", path);
}

/* A file keeps its old bytes until all of the new ones have come. A small one is then written in place, as by
 * cp and by E2B, so that its hard links, and programs that have it open or watch it, see the new bytes. */
static bool rewrite(const struct operation *operation, struct stat status, struct error *err)
{
    const char *path = operation->path;
    struct bytes start;

    if (!take_start_of_input(path, &start, err))
        return false;
    if (start.length == IN_PLACE_BYTES || status.st_size >= IN_PLACE_BYTES)
        return replace(operation, status.st_mode, start, err);

    /* A project's file cannot be opened once the host has changed it, but it can be replaced. */
    OWNED_FD file = open_regular(path, O_WRONLY, &status, err);
    if (file < 0)
        return err->code == ESTALE && replace(operation, status.st_mode, start, err);
    return set_mode(operation, file, err) && overwrite(path, file, (size_t)status.st_size, start, err);
}

bool operate_write(const struct operation *operation, struct error *err)
{
    struct stat status;
    const bool has_bytes =
        stat(operation->path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;

    allow_cancel(false);
    (void)signal(SIGTERM, give_up);
    return (has_bytes ? rewrite(operation, status, err) && describe(operation, err) : fill(operation, err)) &&
           entry_print(operation->path, err);
}
