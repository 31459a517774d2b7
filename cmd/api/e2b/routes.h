/* The tables of E2B's routes. Each is defined in the file that serves it. */
#pragma once

#include "cmd/api/request.h"

/* For requests that name no sandbox's port. */
extern const struct route control_routes[];
extern const struct route template_routes[], snapshot_routes[];

/* Answers a request for one of E2B's control routes that runcage lacks. Returns false for any other path. */
bool control_refuse_missing_feature(struct request *request);

/* For requests to a sandbox's ENVD_PORT. */
extern const struct route process_routes[];    /* /health and /process.Process/ */
extern const struct route file_routes[];       /* /files */
extern const struct route filesystem_routes[]; /* /filesystem.Filesystem/ */

/* For /execute and /contexts on the code interpreter's port. Its other paths go to the sandbox. */
extern const struct route interpreter_routes[];
bool interpreter_takes(const struct request *request);
