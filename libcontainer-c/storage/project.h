/* A project is a directory of the host's that a sandbox sees at /workspace, and never writes. What it sees is
 * an overlay of these layers, from the top:
 *
 *     upper       the sandbox's writes: in LAYER/project for a lasting sandbox, and else in the scratch tmpfs
 *     layers      the upper layers that snapshots have kept, if the sandbox was started from one
 *     baseline    the directory as it was at the start (baseline.h), which the project server shows over FUSE
 *
 * The overlay has redirect_dir=on and no metacopy. So a layer holds whole files, whiteouts (devices 0:0), and
 * directories with the attribute trusted.overlay.opaque or trusted.overlay.redirect. A rootless sandbox's has
 * user.overlay.opaque, and no redirects. */
#pragma once

#include "libcontainer-c/storage/baseline.h"

#define PROJECT_PLACE "/workspace"

/* These lie in a sandbox's own layer. The baseline never changes, so a snapshot can keep a hard link to it.
 */
#define PROJECT_DIRECTORY "project"
#define PROJECT_UPPER PROJECT_DIRECTORY "/upper"
#define PROJECT_BASELINE PROJECT_DIRECTORY "/baseline"

/* What a snapshot has kept of a project, as paths on the host. */
struct project_origin {
    const char *baseline; /* NULL if there is no project */
    string_list layers;   /* the highest first */
};

/* A running sandbox's project, as its warden holds it. */
struct project {
    struct baseline baseline;
    string_list layers; /* those of the origin */

    /* The upper layer's directory. It can be read from when the mounts are made until the sandbox is
     * destroyed, and so also after the workload has ended. */
    int upper;

    pid_t server;
    int server_link;        /* for the entry process: see project_server.h */
    const char *image_user; /* the USER of the sandbox's image; may be NULL or empty */
};
