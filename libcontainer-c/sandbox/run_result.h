/* What the caller of a foreground run is told about it. */
#pragma once

#include "libcontainer-c/sandbox/lifecycle.h"

/* For a run that ended or was abandoned. `failure` is why it could not start, or NULL. */
void run_result_fill(const struct execution *execution, const struct error *failure,
                     struct run_result *result);

/* Lines about the artifacts that were skipped and the destinations that were denied. The subject is an
 * execution that has ended. */
string_list run_remarks(struct arena *arena, const void *subject);
