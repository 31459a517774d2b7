/* Shows a workload its share of the host, wherever programs ask how large the machine is. Nothing here is a
 * control: the cgroup holds the limits, and the sandbox is not tied to the CPUs that it is shown. */
#pragma once

#include "libcontainer-c/isolation/setup.h"

/* The kernel's files that are to be covered, each with what it is to hold. */
MUST_CHECK bool share_files(const struct setup *setup, pair_list *files, struct error *err);

/* The CPUs that the workload is shown, out of those that `allowed` has. */
cpu_list share_cpus(struct arena *arena, const struct setup *setup, const struct bit_set *allowed);

/* For init, before it switches its root. */
MUST_CHECK bool share_cover_files(const struct setup *setup, struct error *err);

/* From inside, for a pooled sandbox whose request has lowered its limits. */
MUST_CHECK bool share_change(struct setup *setup, struct share share, struct error *err);

/* share_calls.c. From now on, the caller's and its children's system calls that tell the machine's size wait
 * for share_answer_call on `*listener`. That stays -1 if they need not, or cannot. */
MUST_CHECK bool share_intercept_calls(struct share share, int *listener, struct error *err);
void share_answer_promptly(int listener);
void share_answer_call(const struct setup *setup, int listener);
