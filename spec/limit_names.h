/* Hints for someone who has named a limit that does not exist. */
#pragma once

#include "spec/profile.h"

/* Returns the limit that `word` misspells, or that another tool calls by that name. Returns LIMITS if there
 * is none. */
enum limit limit_meant_by(const char *word);

/* `did you mean "wallTime"?`, or the list of all limits if none is near. */
const char *limit_advice(struct arena *arena, const char *word);
