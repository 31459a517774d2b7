/* Answers the kernel's FUSE requests from a baseline. */
#pragma once

#include "libcontainer-c/storage/project_server.h"

struct view {
    struct baseline baseline;
    struct baseline_sources sources;
    struct project_owner owner;
};

/* Returns when the file system has been unmounted, or with false if it could not be served. */
MUST_CHECK bool view_serve(struct view *view, int device);
