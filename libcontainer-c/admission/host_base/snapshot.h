/* One copy of the host base's root, while it is being made. */
#pragma once

#include "base/digest.h"
#include "libcontainer-c/admission/own_files.h"

struct snapshot {
    struct arena *arena;
    guarded_files guarded;
    int root;

    /* The host's paths that the copy depends on, and a hash of the state in which each was found. */
    string_list watched;
    struct hasher fingerprint;
};

/* Adds a path to the watched ones. Call this before reading the file, so that a change during the copy is
 * noticed at the next start. `status` gets a mode of 0 if the path does not exist. */
MUST_CHECK bool snapshot_watch(struct snapshot *snapshot, const char *path, struct stat *status,
                               struct error *err);

/* Writes a file, and makes the directories above it. A file that is there already stays. */
MUST_CHECK bool snapshot_put_file(const struct snapshot *snapshot, const char *path, struct bytes content,
                                  mode_t mode, struct error *err);
MUST_CHECK bool snapshot_put_link(const struct snapshot *snapshot, const char *path, const char *target,
                                  struct error *err);

/* The usual directories, and the files that give the sandbox an identity of its own. */
MUST_CHECK bool snapshot_add_skeleton(struct snapshot *snapshot, struct error *err);
MUST_CHECK bool snapshot_add_public_etc(struct snapshot *snapshot, struct error *err);
