/* Copies an overlay's layer, or only what has changed in it. The layer is hostile, and nothing may be writing
 * to it. The copy follows no link and works at any depth. It keeps owners, modes, times, attributes, hard
 * links, holes, whiteouts, opaque directories and redirects. */
#pragma once

#include "libcontainer-c/storage/manifest.h"

/* Up to this many files and directories are synced one by one, which spares the rest of the file system. */
enum { MAX_SYNCED_FILES = 64 };

enum { MAX_NAMED_OMISSIONS = 10 };

struct layer_copy {
    const char *shown_as; /* where the sandbox sees the layer's top, for messages; "" for its root */
    uint32_t id_offset;   /* how much higher the source's owners are than the copy's */
    uint64_t room;        /* the bytes that may still be written; past them the copy fails with EDQUOT */

    /* Sees every name, link, attribute and content. If it returns true the copy fails with EKEYREJECTED. May
     * be NULL.
     */
    bool (*is_secret)(const void *context, const char *bytes, size_t length);
    const void *context;

    /* With the first, the copy leaves out what `is_secret` finds, and goes on. With the second it leaves out
     * every ".git" directory. `before` must be NULL, and a manifest with gaps is no base for a later copy. */
    bool omits_secrets, omits_git;

    /* If this is set, the copy is a layer to lay on top of `before->layers`. Not every change can be put that
     * way, and the copy then fails with ERESTART. */
    const struct manifest *before;

    /* The results. */
    struct manifest manifest; /* without `layers` */
    bool has_redirects;
    size_t omissions;               /* because of `omits_secrets` */
    string_list omitted;            /* the paths of the first of them, which may hold the secret themselves */
    int unsynced[MAX_SYNCED_FILES]; /* descriptors of the first files and directories */
    size_t unsynced_count;
    bool has_more_unsynced;
};

#define OWNED_LAYER_COPY CLEANUP(layer_copy_close) struct layer_copy

/* Copies `source` to "tree" in `directory`. If that holds a layer already, it ends up as the two stacked, for
 * which the source must have no redirects. */
MUST_CHECK bool layer_copy_run(struct arena *arena, struct layer_copy *copy, const char *source,
                               const char *directory, struct error *err);

/* Whether a layer has something in place of what lies at `path` beneath it. With `counts_directories`, it is
 * enough that a directory on the way has been removed or replaced. */
bool layer_hides(const char *tree, const char *path, bool counts_directories);

/* Sets `*synced` to false, and does nothing, if the copy has too many files. */
MUST_CHECK bool layer_copy_sync(const struct layer_copy *copy, bool *synced, struct error *err);
void layer_copy_close(struct layer_copy *copy);
