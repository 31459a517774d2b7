/* The mistakes in a policy file, for a reader that continues after the first one. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct problems {
    struct arena *arena;
    string_list messages;
    bool audit_in_doubt;     /* a mistake may have hidden the file's real audit settings */
    bool artifacts_in_doubt; /* a mistake may have hidden a longer `artifacts.keep` */
};

enum problem_reach { PROBLEM_ELSEWHERE, PROBLEM_MAY_AFFECT_ARTIFACTS };

/* Records `err`, and returns whether reading should continue. It returns false if `problems` is NULL, or once
 * there are 100. */
MUST_CHECK bool problems_note(struct problems *problems, enum problem_reach reach, const struct error *err);
