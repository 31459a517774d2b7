/* Counting what a workload has on disk: the files in a directory tree, and the unlinked files that it holds.
 */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

#include <sys/stat.h>

enum disk_resource { DISK_BYTES, DISK_FILES, DISK_RESOURCES };

/* The bytes are those of allocated blocks, so a hole in a file costs nothing. The files are directory entries
 * of any kind. */
struct disk_usage {
    int64_t of[DISK_RESOURCES];
};

typedef LIST(dev_t) device_list;

/* The state of one count, which may cover several trees. */
struct disk_count {
    /* Called for each file; may be NULL. If it returns false, the count fails with ECANCELED. */
    bool (*go_on)(void *context);
    void *context;
    bool frozen; /* the workload is frozen, so its sockets' queues may be peeked at */

    bool partial; /* some files could not be measured */
    void *seen;   /* a tsearch tree of the files that must not be counted twice */
};

#define OWNED_DISK_COUNT CLEANUP(disk_count_end) struct disk_count

void disk_count_end(struct disk_count *count);

/* Adds the usage of `top` and everything beneath it. The walk follows no link and enters no other mount. */
MUST_CHECK bool disk_count_tree(struct disk_count *count, int top, struct disk_usage *usage,
                                struct error *err);

/* Says which unlinked files count against the workload. */
struct unlinked_search {
    const struct cgroup *cgroup;
    device_list devices;
    bool overlay;     /* files on an overlay count too, since it hides its upper layer's device */
    bool own_sockets; /* the workload's sockets are the host kernel's, and can hold descriptors */
};

/* Adds the unlinked files that the cgroup's processes have open, mapped, running or queued. */
MUST_CHECK bool disk_count_unlinked(struct disk_count *count, const struct unlinked_search *search,
                                    struct disk_usage *usage, struct error *err);

/* Helpers of disk_count_tree and disk_count_unlinked. disk_count_goes_on asks `go_on`. disk_count_is_new
 * remembers a file, and returns whether the count meets it for the first time. */
MUST_CHECK bool disk_count_goes_on(const struct disk_count *count, struct error *err);
bool disk_count_is_new(struct disk_count *count, const struct statx *file);
