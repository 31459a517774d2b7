/* Tolerates and diagnoses typing mistakes in a profile's patterns. */
#pragma once

#include "spec/profile.h"

/* Removes leading and trailing white space, which is invisible in an editor and would keep the pattern from
 * matching. An escaped space ("\ ") is kept. */
const char *pattern_trim(struct arena *arena, const char *pattern);

/* Returns a warning for each pattern or path of the profile that is valid, but cannot mean what it appears
 * to. */
string_list patterns_warnings(struct arena *arena, const struct profile *profile);
