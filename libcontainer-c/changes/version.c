/* Examines and reads one version of a path: in a layer, in the baseline or on the host. */
#include "libcontainer-c/changes/internal.h"

#include "base/fd.h"
#include "base/output.h"
#include "base/text.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { PIECE_BYTES = 1 << 20 };

const char *path_below(struct arena *arena, const char *directory, const char *name)
{
    return arena_format(arena, "%s%s%s", directory, *directory ? "/" : "", name);
}

const char *path_above(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? arena_strndup(arena, path, (size_t)(slash - path)) : "";
}

bool version_has_content(const struct version *version)
{
    return S_ISREG(version->mode) || S_ISLNK(version->mode);
}

struct version version_in_baseline(const struct baseline_entry *entry)
{
    return entry ? (struct version){.mode = entry->mode, .size = baseline_size(entry), .entry = entry}
                 : (struct version){0};
}

static int locate(int root, const char *path)
{
    errno = ENOENT;
    return root < 0 ? -1 : rootfs_open_plainly(root, *path ? path : ".", O_PATH | O_NOFOLLOW);
}

bool version_find(int root, const char *path, struct version *version, struct stat *status, struct error *err)
{
    OWNED_FD found = locate(root, path);

    *version = (struct version){0};
    *status = (struct stat){0};
    if (found < 0 ? !rootfs_found_nothing(errno) : fstat(found, status) < 0)
        return fail_errno(err, "it cannot be examined");

    /* A hard link takes no room, and a hole takes none either. */
    const uint64_t size = (uint64_t)status->st_size;
    const uint64_t stored = (uint64_t)status->st_blocks * DEV_BSIZE / MAX(status->st_nlink, 1);
    *version = (struct version){status->st_mode, size, size - MIN(size, stored), .root = root, .path = path};
    return true;
}

/* The type is checked on an O_PATH descriptor, because to open a FIFO or a device has effects. */
static int open_content(const struct version *version)
{
    OWNED_FD found = locate(version->root, version->path);
    struct stat status;

    if (found < 0 ? !rootfs_found_nothing(errno) : fstat(found, &status) < 0)
        return -1;
    errno = ESTALE;
    if (found < 0 || ((status.st_mode ^ version->mode) & S_IFMT) || (uint64_t)status.st_size != version->size)
        return -1;
    return S_ISLNK(version->mode) ? fd_take(&found) : open(fd_link(found).path, O_RDONLY | O_CLOEXEC);
}

static ssize_t read_piece(const struct survey *survey, const struct version *version, int file, char *piece,
                          size_t length, uint64_t offset)
{
    if (version->bytes)
        return (char *)mempcpy(piece, version->bytes + offset, length) - piece;
    if (version->entry)
        return baseline_read(survey->baseline, &survey->host, version->entry, piece, length, offset);
    return S_ISLNK(version->mode) ? readlinkat(file, "", piece, length)
                                  : TEMP_FAILURE_RETRY(pread(file, piece, length, (off_t)offset));
}

static bool fail_to_read(int code, struct error *err)
{
    errno = code;
    if (code != ESTALE)
        return fail_errno(err, "it cannot be read");
    fail(err, "it has changed on the host");
    err->code = ESTALE;
    return false;
}

/* Reads and hashes all of it. It goes to `memory` unless that is NULL, and to `to` unless that is -1. */
static bool pump(struct survey *survey, struct version *version, char *memory, int to, struct error *err)
{
    OWNED_ARENA arena = {0};
    const bool is_file = !version->bytes && !version->entry;
    OWNED_FD file = is_file ? open_content(version) : -1;
    struct hasher hasher = hasher_begin();

    if (is_file && file < 0)
        return fail_to_read(errno, err);

    char *buffer = memory ? NULL : arena_alloc(&arena, MIN(version->size, PIECE_BYTES) + 1, 1);
    for (uint64_t done = 0; done < version->size;) {
        char *piece = memory ? memory + done : buffer;
        const ssize_t got =
            read_piece(survey, version, file, piece, MIN(version->size - done, PIECE_BYTES), done);

        if (got <= 0)
            return fail_to_read(got < 0 ? errno : ESTALE, err);
        if (to >= 0 && !output_write(to, piece, (size_t)got))
            return fail_errno(err, "it cannot be written");
        hasher_add(&hasher, piece, (size_t)got);
        done += (uint64_t)got;
    }

    const struct digest hash = hasher_end(&hasher);
    if (!version->sha256)
        version->sha256 = arena_strdup(survey->arena, hash.hex);
    return text_equal(version->sha256, hash.hex) || fail_to_read(ESTALE, err);
}

bool version_load(struct arena *arena, struct survey *survey, struct version *version, struct bytes *content,
                  struct error *err)
{
    const size_t length = version_has_content(version) ? version->size : 0;

    *content = (struct bytes){arena_alloc(arena, length + 1, 1), length};
    return !version_has_content(version) || pump(survey, version, content->data, -1, err);
}

bool version_copy(struct survey *survey, struct version *version, int to, struct error *err)
{
    return pump(survey, version, NULL, to, err);
}

bool version_hash(struct survey *survey, struct version *version, struct error *err)
{
    return version->sha256 || !version_has_content(version) || pump(survey, version, NULL, -1, err);
}

bool versions_are_equal(struct survey *survey, struct version *a, struct version *b)
{
    struct error unread;

    if (a->mode != b->mode)
        return false;
    return !version_has_content(a) || (a->entry && a->entry == b->entry) ||
           (a->size == b->size && version_hash(survey, a, &unread) && version_hash(survey, b, &unread) &&
            text_equal(a->sha256, b->sha256));
}
