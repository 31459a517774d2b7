/* The decisions that the caller is told at once, because the workload finds less than it was given. */
#pragma once

#include "spec/enforce.h"

/* Logs the first few of each kind as warnings. The receipt has them all. */
void warn_of_decisions(decision_list decisions);

/* For a profile that is used without an engine. */
void warn_of_listen(const struct profile *profile);
