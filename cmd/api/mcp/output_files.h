/* Hands over the files in a session's /output. */
#pragma once

#include "cmd/api/mcp/calls.h"

/* Adds to the call's result each file that is new or has changed since it was last handed over. Returns
 * how many did not fit, and wait for the next call. */
size_t output_files_collect(struct call *call);
