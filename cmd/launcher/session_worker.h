/* The child of the launcher that holds the sandbox of `mcp --session`, and answers protocol/mcp.h. It starts
 * the sandbox when it is first needed. Once the api program is gone, it keeps the changes and destroys the
 * sandbox. It does that also if the launcher was killed, as editors do to a server that is slow to exit. */
#pragma once

#include "cmd/launcher/launcher.h"

/* Returns the api program's end of the worker's socket, or -1. */
int session_worker_start(struct launcher *launcher, struct error *err);
