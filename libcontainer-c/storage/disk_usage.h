/* Counting what a workload has on disk: the files in a directory tree, and the unlinked files that it holds.
 */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

#include <sys/stat.h>

enum disk_resource { DISK_BYTES, DISK_FILES, DISK_RESOURCES };

/* The bytes are those of allocated blocks, so a hole costs nothing. The files are names of any kind. */
struct disk_usage {
    int64_t of[DISK_RESOURCES];
};

typedef LIST(dev_t) device_list;

/* One count, of any number of trees. */
struct disk_count {
    /* Called for each file; may be NULL. If it returns false, the count fails with ECANCELED. */
    bool (*go_on)(void *context);
    void *context;
    bool frozen; /* the workload is, so its sockets may be looked into */

    bool partial; /* there are files that it could not measure */
    void *seen;   /* a tsearch tree of the files that it may meet again */
};

#define OWNED_DISK_COUNT CLEANUP(disk_count_end) struct disk_count

void disk_count_end(struct disk_count *count);

/* Adds what is at `top` and beneath it. It follows no link, and enters no other mount. */
MUST_CHECK bool disk_count_tree(struct disk_count *count, int top, struct disk_usage *usage,
                                struct error *err);

/* Which unlinked files are the workload's to answer for. */
struct unlinked_search {
    const struct cgroup *cgroup;
    device_list devices;
    bool overlay;     /* those on an overlay too, which hides the device of its upper layer */
    bool own_sockets; /* the workload itself can queue descriptors on the host's sockets */
};

/* Adds the unlinked files that the cgroup's processes have open, mapped, running or queued. */
MUST_CHECK bool disk_count_unlinked(struct disk_count *count, const struct unlinked_search *search,
                                    struct disk_usage *usage, struct error *err);

/* What those two share: asking `go_on`, and noting a file that the count has not met before. */
MUST_CHECK bool disk_count_goes_on(const struct disk_count *count, struct error *err);
bool disk_count_is_new(struct disk_count *count, const struct statx *file);
