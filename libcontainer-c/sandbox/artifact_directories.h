/* The caller's own directory for artifacts, as `mcp --artifacts` names it. */
#pragma once

#include "libcontainer-c/audit/records.h"

#include <sys/types.h>

/* Under sudo, the caller is whoever called sudo. */
uid_t callers_uid(void);

/* Makes the directory if it is missing, and checks that it can be written. */
MUST_CHECK bool artifacts_prepare_directory(const char *path, struct error *err);

/* Copies the artifacts in the directory `from`, which have been handed over once already, into a subdirectory
 * of `path` that is named after the execution. `copied` lists what has arrived and what has not. */
MUST_CHECK bool artifacts_copy(struct arena *arena, int from, const char *path, const char *execution,
                               struct outcome *copied, struct error *err);
