/* The mark by which runcage tells an earlier artifact, or a directory that it made, from the user's own.
 * It covers the name and the content, so it no longer fits once the user has renamed or edited the file. */
#pragma once

#include "libcontainer-c/warden/artifacts.h"

struct marked {
    int fd;
    int directory; /* the directory that holds the file; for a directory, the directory itself */
    const char *name;
    const char *sha256; /* the hash of a file's content; NULL for a directory */
};

/* Leaves the cause of a failure in errno. */
MUST_CHECK bool mark_set(const struct marked *marked, const struct artifact_request *request);
bool mark_fits(const struct marked *marked);

/* True if there is plainly no mark, so that the file need not be hashed. */
bool mark_is_absent(int fd);

/* Call this once a file has its final name. `replaced` is the SHA-256 of the artifact that had the name
 * before, or NULL. */
void mark_settle(const struct marked *marked, const char *replaced, const struct artifact_request *request);

/* Removes the mark of a directory that is about to be removed. */
void mark_remove(const struct marked *marked);
