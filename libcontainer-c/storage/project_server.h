/* What the project server is started with. It shows a baseline as a read-only FUSE file system, which is the
 * lowest layer of /workspace. The host's directory itself could not be that layer: an overlay's lower layers
 * must not change, and a secret that appeared there later would have no mask. */
#pragma once

#include "libcontainer-c/storage/baseline.h"

#define PROJECT_SERVER_PROGRAM "runcage-project"

enum project_server_descriptor {
    /* A socket to the entry process. The server sends a result (base/result.h) once it is confined, and is
     * then sent a struct project_owner with the mounted FUSE device. */
    PROJECT_SERVER_LINK = 3,
    PROJECT_SERVER_BASELINE,
    PROJECT_SERVER_SOURCES, /* one for each source; closed if there is none */
    PROJECT_SERVER_DESCRIPTORS = PROJECT_SERVER_SOURCES + BASELINE_SOURCES,
};

/* Every file is shown as this user's, whoever owns it on the host. */
struct project_owner {
    uint32_t uid, gid;
};
