/* Warns the caller at once of the decisions by which the workload finds less than it was given. */
#pragma once

#include "spec/enforce.h"

/* Logs the first few of each kind as warnings. The receipt has them all. A bundle's masks join the plan's
 * notices instead, because an engine does not show its user the log. */
void warn_of_decisions(struct arena *arena, struct verdict *verdict, bool from_bundle);

/* Warns that network.listen has no effect. Call this if the profile is used without an engine. */
void warn_of_listen(const struct profile *profile);
