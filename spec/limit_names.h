/* What to tell someone who has named a limit that does not exist. */
#pragma once

#include "spec/profile.h"

/* The limit that the word is a misspelling of, or another tool's name for; or LIMITS. */
enum limit limit_meant_by(const char *word);

/* `did you mean "wallTime"?`, or the list of all limits if none is near. */
const char *limit_advice(struct arena *arena, const char *word);
