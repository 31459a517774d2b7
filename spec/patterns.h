/* The patterns of a profile, as people type them. */
#pragma once

#include "spec/profile.h"

/* Without the blanks around it, which nobody sees and no name has. "\ " is a blank that is meant. */
const char *pattern_trim(struct arena *arena, const char *pattern);

/* A sentence for each pattern or path of the profile that is valid, but cannot mean what it seems to. */
string_list patterns_warnings(struct arena *arena, const struct profile *profile);
