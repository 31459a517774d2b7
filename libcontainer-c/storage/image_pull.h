/* Gets images into the store. The image helper, which has no privilege, reads the registry or the archive.
 * Both calls block until the image is recorded, and return it with its layers held. They fork, and wait only
 * for their own children. */
#pragma once

#include "libcontainer-c/storage/image_store.h"
#include "spec/profile.h"

/* An image that would take more is refused. */
#define DEFAULT_IMAGE_BYTES (UINT64_C(32) << 30)
#define DEFAULT_IMAGE_FILES 2000000

struct image_options {
    uint64_t max_bytes, max_files; /* 0 for the default */
    bool plain_http;               /* without this, only a registry on loopback may lack TLS */
};

/* The operator's pull. It uses the caller's Docker credentials, certificates and proxy, and draws a progress
 * bar if stderr is a terminal. */
MUST_CHECK bool image_pull(struct arena *arena, const struct image_store *store, const char *reference,
                           struct image_options options, struct image *image, struct error *err);

/* A request's pull, once the caller has checked images.allow. It uses nothing of the operator's, and connects
 * to a special address only if the profile's network.private has it, as the gateway does. The image
 * belongs to `tenant` and counts towards the profile's limits.storage. */
MUST_CHECK bool image_pull_for_tenant(struct arena *arena, const struct image_store *store,
                                      const char *reference, const char *tenant,
                                      const struct profile *profile, struct image *image, struct error *err);

/* Imports a `docker save` archive, an OCI layout or a plain tar as the operator's. "-" is stdin. */
MUST_CHECK bool image_import(struct arena *arena, const struct image_store *store, const char *path,
                             const char *name, struct image_options options, struct image *image,
                             struct error *err);
