/* Unpacks a layer's tar in overlayfs's format. The layer is this process's root directory, so no name and no
 * link can lead out of it, and a link means what it will mean in a sandbox. */
#include "base/parts.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/image/blob.h"
#include "cmd/image/channel.h"
#include "cmd/image/confinement.h"
#include "cmd/image/jobs.h"

#include <archive_entry.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/xattr.h>
#include <unistd.h>

#define WHITEOUT ".wh."
#define OPAQUE WHITEOUT WHITEOUT ".opq"

enum { NOBODY = 65534, BLOCK = 4096 };

struct unpacker {
    struct arena *arena;
    const struct image_job *job;
    struct archive *tar, *disk;
    struct unpack_totals totals;
    string_list whiteouts, opaque, devices;
};

static bool check_size(const struct unpacker *unpacker, uint64_t bytes, struct error *err)
{
    return bytes <= unpacker->job->max_bytes || fail_too_large(err);
}

/* A file is charged before it is written, in whole blocks. */
static bool charge(struct unpacker *unpacker, uint64_t bytes, struct error *err)
{
    if (!check_size(unpacker, bytes, err))
        return false;
    unpacker->totals.bytes += (bytes + BLOCK - 1) / BLOCK * BLOCK;
    if (++unpacker->totals.files <= unpacker->job->max_files)
        return check_size(unpacker, unpacker->totals.bytes, err);
    fail(err, "the image has more");
    err->code = EMLINK;
    return false;
}

/* libarchive would make these too, but then a few long names could make millions that nobody counts. */
static bool make_directories(struct unpacker *unpacker, char *path, struct error *err)
{
    if (access(path, F_OK) == 0)
        return true;
    for (char *end = path; *end;) {
        end += 1 + strcspn(end + 1, "/");

        const char next = *end;
        *end = '\0';
        if (mkdir(path, 0755) == 0 ? !charge(unpacker, BLOCK, err)
                                   : errno != EEXIST && !fail_errno(err, "create %s", path))
            return false;
        *end = next;
    }
    return true;
}

/* Returns the absolute path that a name in the archive stands for, or NULL. */
static char *path_of(struct arena *arena, const char *name, struct error *err)
{
    if (text_is_empty(name) || strlen(name) >= PATH_MAX - 2)
        fail(err, "a name is empty or too long");
    else if (strstr(arena_format(arena, "/%s/", name), "/../"))
        fail(err, "a name has \"..\" in it");
    else
        return path_clean(arena, name);
    return NULL;
}

/* The others would give orders to overlayfs or to the host's security modules. */
static bool is_kept_attribute(const char *name, struct archive_entry *entry, bool has_owners)
{
    const mode_t type = archive_entry_filetype(entry);

    if (text_starts_with(name, "user."))
        return !text_starts_with(name, "user.overlay.") && type != AE_IFLNK && type != AE_IFIFO;
    return type != AE_IFLNK && (text_equal(name, "security.capability") ||
                                (has_owners && text_starts_with(name, "system.posix_acl_")));
}

/* This comes last, because a change of owner removes a file's capabilities. */
static bool set_attributes(struct unpacker *unpacker, struct archive_entry *entry, const char *path,
                           struct error *err)
{
    const char *name;
    const void *value;
    size_t size;

    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
        if (!is_kept_attribute(name, entry, unpacker->job->first_id > 0))
            unpacker->totals.attributes++;
        else if (lsetxattr(path, name, value, size, 0) < 0)
            return fail_errno(err, "set the attribute %.100s", name);
    return true;
}

static void fit_owners(struct unpacker *unpacker, struct archive_entry *entry)
{
    const uint64_t uid = (uint64_t)archive_entry_uid(entry), gid = (uint64_t)archive_entry_gid(entry);

    if (unpacker->job->first_id == 0) {
        archive_entry_set_uid(entry, 0);
        archive_entry_set_gid(entry, 0);
        archive_entry_acl_clear(entry);
    } else if (MAX(uid, gid) >= IMAGE_ID_RANGE) {
        archive_entry_set_uid(entry, uid < IMAGE_ID_RANGE ? (la_int64_t)uid : NOBODY);
        archive_entry_set_gid(entry, gid < IMAGE_ID_RANGE ? (la_int64_t)gid : NOBODY);
        unpacker->totals.owners++;
    }
}

static bool write_entry(struct unpacker *unpacker, struct archive_entry *entry, const char *path,
                        struct error *err)
{
    const void *piece;
    size_t length;
    la_int64_t offset;
    int status;

    fit_owners(unpacker, entry);
    /* libarchive would not set the mode of "/". */
    archive_entry_set_pathname(entry, text_equal(path, "/") ? "." : path);
    if (archive_write_header(unpacker->disk, entry) != ARCHIVE_OK)
        return fail_in_archive(unpacker->disk, err);
    while ((status = archive_read_data_block(unpacker->tar, &piece, &length, &offset)) == ARCHIVE_OK)
        if (length > 0 && archive_write_data_block(unpacker->disk, piece, length, offset) < ARCHIVE_OK)
            return fail_in_archive(unpacker->disk, err);
    if (status != ARCHIVE_EOF)
        return fail_in_archive(unpacker->tar, err);
    return (archive_write_finish_entry(unpacker->disk) == ARCHIVE_OK ||
            fail_in_archive(unpacker->disk, err)) &&
           set_attributes(unpacker, entry, path, err);
}

static bool drop_device(struct unpacker *unpacker, const char *path)
{
    LIST_PUSH(unpacker->arena, unpacker->devices, arena_strdup(unpacker->arena, path));
    unpacker->totals.devices++;
    return true;
}

static bool write_hard_link(struct arena *arena, struct unpacker *unpacker, struct archive_entry *entry,
                            const char *path, struct error *err)
{
    const char *target = path_of(arena, archive_entry_hardlink(entry), err);
    struct stat status;

    if (!target)
        return false;
    if (lstat(target, &status) < 0)
        return strings_contain(unpacker->devices, target)
                   ? drop_device(unpacker, path)
                   : fail(err, "it is a hard link to %.200s, which is not in the same layer", target);
    archive_entry_set_hardlink(entry, target);
    return text_equal(target, path) || write_entry(unpacker, entry, path, err);
}

static bool note_whiteout(struct unpacker *unpacker, const char *parent, const char *leaf, struct error *err)
{
    const char *hidden = leaf + strlen(WHITEOUT);

    if (text_equal(leaf, OPAQUE))
        LIST_PUSH(unpacker->arena, unpacker->opaque, arena_strdup(unpacker->arena, parent));
    else if (!hidden[0] || text_equal(hidden, ".") || text_equal(hidden, ".."))
        return fail(err, "this whiteout names no file");
    else
        LIST_PUSH(unpacker->arena, unpacker->whiteouts, path_resolve(unpacker->arena, parent, hidden));
    return true;
}

static bool unpack_entry(struct unpacker *unpacker, struct archive_entry *entry, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *path = path_of(&arena, archive_entry_pathname(entry), err);
    const mode_t type = archive_entry_filetype(entry);

    if (!path || !charge(unpacker, type == AE_IFDIR ? BLOCK : (uint64_t)archive_entry_size(entry), err) ||
        !check_size(unpacker, (uint64_t)archive_filter_bytes(unpacker->tar, 0), err))
        return false;

    char *parent = path_parent(&arena, path);
    const char *leaf = path_leaf(path);
    if (text_equal(path, "/") && type != AE_IFDIR)
        return fail(err, "the root must be a directory");
    /* Other names with the doubled prefix are aufs's own bookkeeping. */
    if (strstr(path, "/" WHITEOUT WHITEOUT) && !text_equal(leaf, OPAQUE))
        return true;
    if (!make_directories(unpacker, parent, err))
        return false;
    if (text_starts_with(leaf, WHITEOUT))
        return note_whiteout(unpacker, parent, leaf, err);
    if (archive_entry_hardlink(entry))
        return write_hard_link(&arena, unpacker, entry, path, err);
    return type == AE_IFCHR || type == AE_IFBLK ? drop_device(unpacker, path)
                                                : write_entry(unpacker, entry, path, err);
}

/* A whiteout hides only what lower layers have, wherever it stands in the archive. So it waits for the end,
 * and yields to what this layer has under the same name. */
static bool apply_whiteouts(struct unpacker *unpacker, struct error *err)
{
    struct stat status;

    FOR_EACH (path, unpacker->whiteouts) {
        if (mknod(*path, S_IFCHR, 0) == 0)
            continue;
        if (errno != EEXIST || lstat(*path, &status) < 0)
            return fail_errno(err, "hide %s", *path);
        if (S_ISDIR(status.st_mode))
            LIST_PUSH(unpacker->arena, unpacker->opaque, *path);
    }
    if (unpacker->job->first_id == 0)
        FOR_EACH (path, unpacker->opaque)
            if (setxattr(*path, "user.overlay.opaque", "y", 1, 0) < 0)
                return fail_errno(err, "make %s opaque", *path);
    return true;
}

/* The padding after the archive's end belongs to the digest. */
static bool drain(const struct unpacker *unpacker, struct error *err)
{
    uint64_t total = (uint64_t)archive_filter_bytes(unpacker->tar, 0);
    char piece[16 * BLOCK];

    for (ssize_t length; (length = read(IMAGE_INPUT_FD, piece, sizeof piece)) > 0;)
        if (!check_size(unpacker, total += (uint64_t)length, err))
            return false;
    return true;
}

static bool unpack_entries(struct unpacker *unpacker, struct error *err)
{
    struct archive_entry *entry;

    while (tar_next(unpacker->tar, &entry, err)) {
        if (!entry)
            return true;
        if (!unpack_entry(unpacker, entry, err)) {
            const char *name = archive_entry_pathname(entry);

            return fail_within(err, "%.200s", name ? name : "");
        }
    }
    return false;
}

bool job_unpack(struct arena *arena, const struct image_job *job, struct error *err)
{
    if (!unpacker_confine(job, err))
        return false;

    OWNED_READER tar = tar_open(IMAGE_INPUT_FD, err);
    struct unpacker unpacker = {arena, job, tar, .disk = archive_write_disk_new()};
    archive_write_disk_set_options(unpacker.disk, ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM |
                                                      ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_ACL);
    return tar && unpack_entries(&unpacker, err) && apply_whiteouts(&unpacker, err) &&
           (archive_write_close(unpacker.disk) == ARCHIVE_OK || fail_in_archive(unpacker.disk, err)) &&
           drain(&unpacker, err) &&
           channel_finish(strings_pack(arena, unpacker.opaque), &unpacker.totals, err);
}
