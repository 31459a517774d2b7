/* A run whose output is kept in memory, and its result as one JSON object. */
#pragma once

#include "libcontainer-c/sandbox/sandbox.h"

#include <stdio.h>

struct capture {
    struct bytes receipt; /* may be empty */
    int output, errors;   /* the files that hold the workload's stdout and stderr; -1 for none */
};

/* Prints the members of the result's JSON object, without the braces. If `ran` is false, the caller passes
 * the reason in `err`, which is printed as `error`, and the call fails. */
bool capture_print_members(FILE *out, const struct capture *capture, bool ran, struct error *err);

/* `input` is the workload's stdin. The object goes to `out` whatever happens: the receipt's fields, as far
 * as there are any, and `stdout`, `stderr` and `error`, which is null unless the call fails. */
MUST_CHECK bool container_run_captured(const struct runtime *runtime, const struct create_options *options,
                                       int input, FILE *out, struct run_result *result, struct error *err);
