/* Notices that scratch, or another tmpfs of the sandbox, is full. The kernel does not count the writes that
 * it refuses, so the warden has to look before the workload has cleaned up. */
#pragma once

#include "libcontainer-c/backend/backend.h"

#include <stdint.h>

struct scratch_watch {
    enum { SCRATCH_UNWATCHED, SCRATCH_PAUSED, SCRATCH_LISTENING } state;
    int writes;        /* a fanotify group; -1 until it is needed */
    int64_t resume_ms; /* when the pause is over */
    int64_t started_ms, looked_ms;
    uint64_t least_free;  /* the fewest free blocks and inodes that were seen, all added up */
    unsigned stale_looks; /* how many looks there have been since `least_free` was last set */
};

/* Returns a bit for each enum limit that is reached now. */
unsigned scratch_look(fd_list tmpfs);

/* From here on, writes wake the warden whenever they could have filled a tmpfs. */
void scratch_watch_start(struct scratch_watch *watch, fd_list tmpfs);

/* These return the descriptor to poll, or -1, and the deadline for that poll. */
int scratch_watch_fd(const struct scratch_watch *watch);
int64_t scratch_watch_deadline(const struct scratch_watch *watch);

/* To be called whenever the warden wakes. Returns what scratch_look does, or 0 if no look was due. */
unsigned scratch_watch_serve(struct scratch_watch *watch, fd_list tmpfs, bool written);

void scratch_watch_close(struct scratch_watch *watch);
