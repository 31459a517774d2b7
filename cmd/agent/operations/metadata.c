/* Keeps the metadata that an upload gives a file, in its extended attributes.
 *
 * gVisor's disk has none, nor has a tmpfs before Linux 6.6. There the metadata is a note in NOTES, named for
 * the file's inode. A later file may get the same inode, so a note counts only while the file has the size
 * and time that it had then. */
#include "cmd/agent/operations/operations.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define NOTES "/dev/shm/.runcage-metadata"

enum { MAX_NOTE_BYTES = 4 * MAX_METADATA_BYTES };

struct note {
    const char *version; /* the file's size and time */
    pair_list metadata;
};

static const struct schema note_schema = {
    OBJECT_OF(struct note, MEMBER(struct note, "of", version, &schema_string, REQUIRED),
              MEMBER(struct note, "metadata", metadata, &schema_pairs, REQUIRED))};

struct bytes small_file_read(struct arena *arena, const char *path, size_t most)
{
    OWNED_FD file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct bytes text;
    struct error ignored;

    return file >= 0 && file_read_fd(arena, file, path, most, &text, &ignored) ? text : (struct bytes){0};
}

static const char *note_path(struct arena *arena, const struct stat *status)
{
    return arena_format(arena, NOTES "/%ju-%ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

static const char *version_of(struct arena *arena, const struct stat *status)
{
    return arena_format(arena, "%jd %jd.%ld", (intmax_t)status->st_size, (intmax_t)status->st_mtim.tv_sec,
                        status->st_mtim.tv_nsec);
}

static pair_list read_note(struct arena *arena, const char *path)
{
    struct stat status;
    struct note note;
    struct error ignored;
    const struct bytes text = stat(path, &status) == 0
                                  ? small_file_read(arena, note_path(arena, &status), MAX_NOTE_BYTES)
                                  : (struct bytes){0};

    return text.data && schema_parse(arena, path, text, &note_schema, &note, &ignored) &&
                   text_equal(note.version, version_of(arena, &status))
               ? note.metadata
               : (pair_list){0};
}

static bool write_note(struct arena *arena, const struct stat *status, pair_list metadata, struct error *err)
{
    const struct bytes text =
        schema_format(arena, &note_schema, &(struct note){version_of(arena, status), metadata});

    return directory_make(NOTES, S_IRWXU, err) &&
           file_replace(AT_FDCWD, note_path(arena, status), text.data, text.length, S_IRUSR, err);
}

/* The names of the attributes that hold metadata. A file system without attributes has none. */
static string_list attribute_names(struct arena *arena, const char *path)
{
    static char all[XATTR_LIST_MAX];
    const ssize_t length = listxattr(path, all, sizeof all);
    string_list names = {0};

    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(all + at) + 1)
        if (text_starts_with(all + at, METADATA_PREFIX))
            LIST_PUSH(arena, names, arena_strdup(arena, all + at));
    return names;
}

/* A program in the sandbox may set such attributes too. Those that no upload could have set, because they are
 * not text or are too large, are not metadata. */
pair_list metadata_read(struct arena *arena, const char *path)
{
    const string_list names = attribute_names(arena, path);
    size_t room = MAX_METADATA_BYTES;
    pair_list metadata = {0};

    FOR_EACH (name, names) {
        char value[MAX_METADATA_BYTES + 1] = "";
        const ssize_t length = getxattr(path, *name, value, MAX_METADATA_BYTES);
        const size_t size = strlen(*name) + strlen(value);

        if (length != (ssize_t)strlen(value) || size > room || !text_is_printable(*name) ||
            !text_is_printable(value))
            continue;
        room -= size;
        LIST_PUSH(arena, metadata,
                  (struct pair){*name + strlen(METADATA_PREFIX), arena_strdup(arena, value)});
    }
    return names.count > 0 ? metadata : read_note(arena, path);
}

bool metadata_replace(const char *path, pair_list metadata, struct error *err)
{
    OWNED_ARENA arena = {0};
    const string_list names = attribute_names(&arena, path);
    struct stat status;

    if (stat(path, &status) < 0)
        return fail_errno(err, "stat %s", path);
    (void)unlink(note_path(&arena, &status));
    FOR_EACH (name, names)
        if (removexattr(path, *name) < 0 && errno != ENODATA)
            return fail_errno(err, "clear the metadata of %s", path);
    FOR_EACH (pair, metadata) {
        const char *name = arena_format(&arena, METADATA_PREFIX "%s", pair->key);

        if (setxattr(path, name, pair->value, strlen(pair->value), 0) == 0)
            continue;
        if (errno != ENOTSUP)
            return fail_errno(err, "set the metadata of %s", path);
        return write_note(&arena, &status, metadata, err) || fail_within(err, "set the metadata of %s", path);
    }
    return true;
}
