/* Verifies and decompresses blobs. */
#include "cmd/image/blob.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/unix_message.h"
#include "cmd/image/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { PIECE = 256 << 10 };

void reader_free(struct archive **reader)
{
    archive_read_free(*reader);
}

/* libarchive uses these two codes for its own findings. */
bool fail_in_archive(struct archive *archive, struct error *err)
{
    const char *text = archive_error_string(archive);

    errno = archive_errno(archive);
    if (errno > 0 && errno != EILSEQ && errno != EINVAL)
        fail_errno(err, "%s", text ? text : "libarchive");
    else
        fail(err, "%s", text ? text : "the archive is damaged");
    err->code = err->code == ENOSPC ? ENOSPC : 0;
    return false;
}

struct archive *tar_open(int fd, struct error *err)
{
    struct archive *tar = archive_read_new();

    if (archive_read_support_format_tar(tar) == ARCHIVE_OK &&
        archive_read_open_fd(tar, fd, PIECE) == ARCHIVE_OK)
        return tar;
    fail_in_archive(tar, err);
    error_wrap(err, "it is not a tar archive");
    archive_read_free(tar);
    return NULL;
}

/* The program stays in the C locale, because in a UTF-8 one libarchive would normalise names. It then keeps a
 * name's bytes as they are, and warns that it could not convert them. */
bool tar_next(struct archive *tar, struct archive_entry **entry, struct error *err)
{
    const int status = archive_read_next_header(tar, entry);
    const char *warning = status == ARCHIVE_WARN ? archive_error_string(tar) : NULL;

    if (status == ARCHIVE_EOF)
        *entry = NULL;
    return status == ARCHIVE_OK || status == ARCHIVE_EOF || (warning && strstr(warning, "be converted")) ||
           fail_in_archive(tar, err);
}

struct cursor {
    struct blob rest;
    char piece[PIECE];
};

/* Returns the next piece's length, which is 0 at the end, or -1 with errno set. */
static ssize_t advance(struct cursor *cursor)
{
    const ssize_t length = TEMP_FAILURE_RETRY(
        pread(cursor->rest.fd, cursor->piece, MIN(cursor->rest.size, PIECE), (off_t)cursor->rest.offset));

    if (length > 0) {
        cursor->rest.offset += (uint64_t)length;
        cursor->rest.size -= (uint64_t)length;
    }
    return length;
}

bool blob_read(struct arena *arena, struct blob blob, struct bytes *text, struct error *err)
{
    if (blob.size > MAX_DOCUMENT_BYTES)
        return fail(err, "it is larger than %d MiB", MAX_DOCUMENT_BYTES >> 20);
    *text = (struct bytes){arena_alloc(arena, blob.size + 1, 1), blob.size};
    return pread(blob.fd, text->data, blob.size, (off_t)blob.offset) == (ssize_t)blob.size ||
           fail(err, "it is cut short");
}

static bool verify(struct blob blob, const struct descriptor *descriptor, struct error *err)
{
    static struct cursor cursor;
    struct hasher hasher = hasher_begin();
    ssize_t length = 0;

    cursor.rest = blob;
    while (descriptor->digest && (length = advance(&cursor)) > 0)
        hasher_add(&hasher, cursor.piece, (size_t)length);
    return length == 0 ? descriptor_verify(descriptor, blob.size, hasher_end(&hasher).hex, err)
                       : fail_errno(err, "read it");
}

static struct archive *new_decompressor(void)
{
    struct archive *reader = archive_read_new();

    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_zstd(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_filter_bzip2(reader);
    archive_read_support_format_raw(reader);
    return reader;
}

/* `opened` is the status of opening the reader. */
static bool copy_out(struct archive *reader, int opened, int to, uint64_t max_bytes, struct error *err)
{
    struct archive_entry *entry;
    const void *piece;
    size_t length;
    la_int64_t offset;
    int status = opened == ARCHIVE_OK ? archive_read_next_header(reader, &entry) : opened;

    while (status == ARCHIVE_OK &&
           (status = archive_read_data_block(reader, &piece, &length, &offset)) == ARCHIVE_OK) {
        if ((uint64_t)offset + length > max_bytes)
            return fail_too_large(err);
        if (!fd_write_all(to, piece, length))
            return fail_errno(err, "write the decompressed archive");
    }
    return status == ARCHIVE_EOF || fail_in_archive(reader, err);
}

bool stream_decompress(int from, int to, uint64_t max_bytes, struct error *err)
{
    OWNED_READER reader = new_decompressor();

    return copy_out(reader, archive_read_open_fd(reader, from, PIECE), to, max_bytes, err);
}

static la_ssize_t supply_piece(struct archive *reader, void *context, const void **piece)
{
    struct cursor *cursor = context;
    const ssize_t length = advance(cursor);

    if (length < 0)
        archive_set_error(reader, errno, "read it");
    *piece = cursor->piece;
    return length;
}

/* The unpacker bounds the size. */
static bool send_layer(struct blob blob, int to, struct error *err)
{
    static struct cursor cursor;
    OWNED_READER reader = new_decompressor();

    cursor.rest = blob;
    return copy_out(reader, archive_read_open(reader, &cursor, NULL, supply_piece, NULL), to, UINT64_MAX,
                    err);
}

bool layers_serve(struct arena *arena, const struct manifest *manifest, blob_finder *find, void *context,
                  struct error *err)
{
    const struct image_message done = {.kind = IMAGE_DONE};

    if (!channel_finish(schema_format(arena, &image_description_schema, &manifest->description), NULL, err))
        return false;
    for (;;) {
        struct image_message order;
        OWNED_FD to = -1;
        struct blob blob;

        if (unix_receive(IMAGE_CHANNEL_FD, &order, sizeof order, &to) != sizeof order ||
            order.number >= manifest->blobs.count)
            return true;

        const struct descriptor *descriptor = &manifest->blobs.items[order.number];
        if (!find(context, descriptor, &blob, err) || !verify(blob, descriptor, err) ||
            !channel_send(&done, err) || !send_layer(blob, to, err) || !channel_send(&done, err))
            return false;
    }
}
