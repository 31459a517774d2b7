/* The mistakes in a policy file, for a reader that goes on after the first. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct problems {
    struct arena *arena;
    string_list messages;
    bool audit_in_doubt;     /* the file may name another log than the one that was read from it */
    bool artifacts_in_doubt; /* some profile may keep artifacts for longer than was read from it */
};

enum problem_reach { PROBLEM_ELSEWHERE, PROBLEM_MAY_AFFECT_ARTIFACTS };

/* Takes note of `err`, and says whether to read on. That is never so if `problems` is NULL, nor after very
 * many of them. */
MUST_CHECK bool problems_note(struct problems *problems, enum problem_reach reach, const struct error *err);
