/* Passes a layer's tar from the source to an unpacker, hashing it on the way, and commits the result. */
#include "libcontainer-c/storage/image_unpack.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/parts.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "libcontainer-c/linux/rootfs.h"
#include "libcontainer-c/linux/user_namespace.h"
#include "libcontainer-c/storage/disk_gauge.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/xattr.h>
#include <unistd.h>

#define TRUSTED_OPAQUE "trusted.overlay.opaque"

static bool has_id_ranges(void)
{
    return geteuid() == 0 && in_hosts_user_namespace();
}

bool layer_hides_all_below(const struct image_store *store, const char *id)
{
    OWNED_ARENA arena = {0};

    return getxattr(layer_tree(&arena, store, id), has_id_ranges() ? TRUSTED_OPAQUE : "user.overlay.opaque",
                    NULL, 0) > 0;
}

/* Only the host's root can set this attribute, so the unpacker names the directories. */
static bool mark_opaque(const char *tree, struct bytes packed, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD root = open(tree, O_PATH | O_DIRECTORY | O_CLOEXEC);
    string_list paths;

    if (root < 0)
        return fail_errno(err, "open %s", tree);
    if (!strings_unpack(&arena, packed, &paths, err))
        return false;
    FOR_EACH (path, paths) {
        OWNED_FD directory = rootfs_open(root, *path, err);

        if (directory < 0)
            return false;
        if (setxattr(fd_link(directory).path, TRUSTED_OPAQUE, "y", 1, 0) < 0)
            return fail_errno(err, "mark a directory as opaque");
    }
    return true;
}

enum relayed { RELAYED_ALL, RELAY_NOT_TAKEN, RELAY_FAILED };

/* `disk` is a file on the store's disk. Only RELAY_FAILED sets the error, since an unpacker that stops
 * reading says why. */
static enum relayed relay(int from, int to, int disk, struct digest *hash, struct error *err)
{
    OWNED_ARENA arena = {0};
    enum { PIECE = 256 << 10 };
    char *buffer = arena_alloc(&arena, PIECE, 1);
    struct hasher hasher = hasher_begin();

    for (ssize_t length; (length = TEMP_FAILURE_RETRY(read(from, buffer, PIECE))) > 0;) {
        if (!disk_check_floor(disk, err))
            return RELAY_FAILED;
        hasher_add(&hasher, buffer, (size_t)length);
        for (ssize_t sent = 0, step; sent < length; sent += step)
            if ((step = TEMP_FAILURE_RETRY(send(to, buffer + sent, (size_t)(length - sent), MSG_NOSIGNAL))) <
                0)
                return RELAY_NOT_TAKEN;
    }
    *hash = hasher_end(&hasher);
    return shutdown(to, SHUT_WR) == 0 ? RELAYED_ALL : RELAY_NOT_TAKEN;
}

/* Returns a socket on which the layer's tar arrives, or -1. */
static int request_layer(struct image_helper *source, size_t index, struct error *err)
{
    const struct image_message message = {IMAGE_SEND_LAYER, .number = index};
    OWNED_FD ours = -1;
    OWNED_FD theirs = -1;

    if (!unix_pair(SOCK_STREAM, &ours, &theirs, err))
        return -1;
    if (!unix_send(source->channel, &message, sizeof message, theirs) && errno != EPIPE)
        return fail_fd_errno(err, "ask the image helper for a layer");
    return image_helper_await(source, NULL, err) ? fd_take(&ours) : -1;
}

/* Returns the socket that the unpacker reads, or -1. */
static int start_unpacker(struct image_helper *unpacker, const struct unpacking *unpacking, const char *tree,
                          uint32_t first_id, struct error *err)
{
    const struct image_job job = {JOB_UNPACK, .max_bytes = unpacking->max_bytes - unpacking->totals.bytes,
                                  .max_files = unpacking->max_files - unpacking->totals.files, .tree = tree,
                                  .first_id = first_id};
    OWNED_FD ours = -1;
    OWNED_FD theirs = -1;

    return unix_pair(SOCK_STREAM, &ours, &theirs, err) && image_helper_start(unpacker, &job, -1, theirs, err)
               ? fd_take(&ours)
               : -1;
}

static void add_totals(struct unpacking *unpacking, const struct unpack_totals *more)
{
    struct unpack_totals *totals = &unpacking->totals;

    totals->bytes += MIN(more->bytes, unpacking->max_bytes - totals->bytes);
    totals->files += MIN(more->files, unpacking->max_files - totals->files);
    totals->devices += more->devices;
    totals->attributes += more->attributes;
    totals->owners += more->owners;
}

/* The unpacker is dead before anything else touches the tree. */
static bool fill(struct unpacking *unpacking, int tar, const char *tree, struct digest *hash,
                 struct error *err)
{
    OWNED_ARENA arena = {0};
    struct id_mapping range = {0};
    OWNED_FD claim = has_id_ranges() ? id_range_claim(&range, err) : -1;
    OWNED_IMAGE_HELPER unpacker = {0};
    struct unpack_totals totals;
    struct bytes opaque;

    if (has_id_ranges() && claim < 0)
        return false;

    OWNED_FD input = start_unpacker(&unpacker, unpacking, tree, range.host_id, err);
    if (input < 0)
        return false;

    const enum relayed relayed = relay(tar, input, unpacking->source->spool, hash, err);
    if (relayed == RELAY_FAILED ||
        (relayed == RELAYED_ALL && !image_helper_await(unpacking->source, NULL, err)) ||
        !image_helper_await(&unpacker, &totals, err) || !image_helper_result(&arena, &unpacker, &opaque, err))
        return false;
    image_helper_stop(&unpacker);
    add_totals(unpacking, &totals);
    return (relayed == RELAYED_ALL || fail(err, "the unpacker left part of the layer unread")) &&
           (claim < 0 || mark_opaque(tree, opaque, err));
}

const char *layer_unpack(struct arena *arena, struct unpacking *unpacking, size_t index, const char *expected,
                         struct error *err)
{
    OWNED_FD tar = request_layer(unpacking->source, index, err);
    OWNED_LAYER_DRAFT draft = {0};
    struct digest hash;

    if (tar < 0 || !layer_begin(arena, unpacking->store, &draft, err) ||
        !fill(unpacking, tar, draft.tree, &hash, err))
        return NULL;
    if (expected && !text_equal(expected, hash.hex)) {
        fail(err, "its content has the digest sha256:%s, but the image's config says sha256:%s", hash.hex,
             expected);
        return NULL;
    }
    draft.id = arena_strdup(arena, hash.hex);
    return layer_commit(unpacking->store, &draft, err) ? draft.id : NULL;
}
