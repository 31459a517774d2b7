/* What runcage says to the diff program, on a stream socket that is the program's standard input. For each
 * file it sends a struct diff_request, the path, and the content before and after. The program writes that
 * file's part of the patch to its standard output, and answers with a struct diff_counts. */
#pragma once

#include "base/compiler.h"

#define DIFF_PROGRAM "runcage-diff"

enum { MAX_DIFFED_BYTES = 128 << 20, MAX_INFLATED_BYTES = 512 << 20 };

struct diff_request {
    uint32_t mode_before, mode_after; /* as git has them; 0 if there is no such file */
    uint32_t path_length, length_before, length_after;
    uint32_t wants_patch;

    /* The content after is one of git's object files, and what it holds is written in place of a patch. The
     * answer has `is_binary` if that could not be done. */
    uint32_t wants_objects;
};

struct diff_counts {
    uint32_t insertions, deletions;
    uint32_t is_binary;
};
