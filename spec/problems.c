/* Collects a bounded number of distinct error messages. */
#include "spec/problems.h"

enum { MAX_PROBLEMS = 100 };

bool problems_note(struct problems *problems, enum problem_reach reach, const struct error *err)
{
    if (!problems)
        return false;
    if (problems->messages.count == MAX_PROBLEMS)
        LIST_PUSH(problems->arena, problems->messages, "there are more errors; the rest was not read");

    const bool has_room = problems->messages.count < MAX_PROBLEMS;
    problems->artifacts_in_doubt |= reach == PROBLEM_MAY_AFFECT_ARTIFACTS || !has_room;

    /* Repeats are dropped, because every profile that extends a broken one runs into the same mistake. */
    if (has_room && !strings_contain(problems->messages, err->message))
        LIST_PUSH(problems->arena, problems->messages, arena_strdup(problems->arena, err->message));
    return has_room;
}
