/* Reads an image's JSON documents: indexes, manifests, configs, and the manifest.json of `docker save`. It
 * verifies every digest among them, and touches no system. */
#pragma once

#include "libcontainer-c/protocol/image.h"

enum { MAX_DOCUMENT_BYTES = 4 << 20 };

#define UNKNOWN_SIZE UINT64_MAX

/* Names a blob. Only in a `docker save` archive may it lack a digest and a size. */
struct descriptor {
    const char *digest;
    uint64_t size;
    const char *path; /* where it lies in a layout or an archive */
};

struct manifest {
    struct image_description description;
    LIST(struct descriptor) blobs; /* one for each layer */
};

enum document_kind { DOCUMENT_MANIFEST, DOCUMENT_CONFIG };

struct document_source {
    struct arena *arena;
    bool (*read)(void *context, const struct descriptor *descriptor, enum document_kind kind,
                 struct bytes *text, struct error *err);
    void *context;
};

/* `text` is an index or a manifest, whose digest must be `expected` unless that is NULL. */
MUST_CHECK bool manifest_resolve(const struct document_source *source, struct bytes text,
                                 const char *expected, struct manifest *manifest, struct error *err);

/* These read a layout's index.json and the manifest.json of `docker save`. `name` chooses among several
 * images. */
MUST_CHECK bool manifest_from_layout(const struct document_source *source, struct bytes text,
                                     const char *name, struct manifest *manifest, struct error *err);
MUST_CHECK bool manifest_from_docker_save(const struct document_source *source, struct bytes text,
                                          const char *name, struct manifest *manifest, struct error *err);

/* A root file system may have a manifest.json of another kind. */
bool manifest_is_docker_save(struct bytes text);

/* Compares what was read with what the descriptor promised. */
MUST_CHECK bool descriptor_verify(const struct descriptor *descriptor, uint64_t size, const char *hex,
                                  struct error *err);
