/* Shows a workload its share of the host, where programs ask how large the machine is. Nothing here is a
 * control: the cgroup holds the limits, and the workload may widen its own CPU affinity.
 *
 * sched_getaffinity and sysinfo are left to the kernel. A call that waits for a seccomp listener fails with
 * EINTR if a signal comes before the listener has received it, and no caller of these two expects that: the C
 * library then takes the size of memory from an uninitialised buffer. */
#pragma once

#include "libcontainer-c/isolation/setup.h"

/* Lists the kernel's files that are to be covered, each with the content that replaces it. */
MUST_CHECK bool share_files(const struct setup *setup, pair_list *files, struct error *err);

/* Init calls this before it switches its root. */
MUST_CHECK bool share_cover_files(const struct setup *setup, struct error *err);

/* Rewrites the covers from inside the sandbox. A pooled sandbox needs this if its request has lower
 * limits. */
MUST_CHECK bool share_change(struct setup *setup, struct share share, struct error *err);

/* Chooses, out of `allowed`, the CPUs that the workload is shown. */
cpu_list share_cpus(struct arena *arena, const struct setup *setup, const struct bit_set *allowed);

/* For gVisor, whose CPUs are not real ones: sets the caller's CPU affinity to those that the files show. */
MUST_CHECK bool share_set_affinity(const struct setup *setup, struct error *err);

/* share_calls.c, for the native back end. From now on, when the caller or its children ask for the machine's
 * size, the call waits until share_answer_call answers it on `*listener`. `*listener` stays -1 if there is no
 * limit to show, or the kernel is too old. */
MUST_CHECK bool share_intercept_calls(struct share share, int *listener, struct error *err);
void share_answer_promptly(int listener);
void share_answer_call(const struct setup *setup, int listener);
