/* Blobs: stretches of a file that hold a document or a compressed tar. */
#pragma once

#include "cmd/image/manifest.h"

#include <archive.h>

struct blob {
    int fd; /* borrowed */
    uint64_t offset, size;
};

#define OWNED_READER CLEANUP(reader_free) struct archive *
void reader_free(struct archive **reader);

/* Says why a call to libarchive failed. */
bool fail_in_archive(struct archive *archive, struct error *err);

/* Opens an uncompressed tar. Returns NULL on failure. */
struct archive *tar_open(int fd, struct error *err);

/* `*entry` is NULL at the end. */
MUST_CHECK bool tar_next(struct archive *tar, struct archive_entry **entry, struct error *err);

MUST_CHECK bool blob_read(struct arena *arena, struct blob blob, struct bytes *text, struct error *err);

/* Writes what `from` holds to `to`, decompressed if it is in gzip, zstd, xz or bzip2. */
MUST_CHECK bool stream_decompress(int from, int to, uint64_t max_bytes, struct error *err);

/* Describes the image to the runtime, and then sends each layer that it asks for, until it hangs up. */
typedef bool blob_finder(void *context, const struct descriptor *descriptor, struct blob *blob,
                         struct error *err);
MUST_CHECK bool layers_serve(struct arena *arena, const struct manifest *manifest, blob_finder *find,
                             void *context, struct error *err);
