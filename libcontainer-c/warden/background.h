/* The children of an exec's command can outlive it, and still hold its stdout and stderr.
 *
 * Some are about to finish, as tee is after `exec > >(tee log)`, so the warden waits a moment for them.
 * Others are daemons. An engine learns of the command's end only when the warden exits, and a daemon would
 * die of SIGPIPE if its pipes were closed then. So the warden leaves a small process behind that goes on
 * reading. */
#pragma once

#include "libcontainer-c/warden/warden.h"

/* The output streams that still have a writer. */
struct background {
    struct stream streams[STREAMS];
    bool is_writing;
};

/* Waits a moment for the command's children to close its output, and returns the streams that are still open.
 * Call it between warden_watch and warden_conclude. */
struct background background_await(struct warden *warden);

/* Leaves a process behind to read the streams that are still open. That process ends with the last writer, or
 * with the container. Call this after warden_finish. */
void background_keep_reading(struct background *background, const struct warden *warden,
                             const struct provenance *provenance);
