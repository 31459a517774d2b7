/* The start of a seccomp filter that allows system calls by ranges of their numbers.
 *
 * The time that the kernel takes to load a filter grows with its length, and libseccomp spends an instruction
 * or more on each call. The 300 calls of a usual allowlist lie in about 40 runs of neighbouring numbers. */
#pragma once

#include "base/number.h"
#include "spec/seccomp_profile.h"

/* Calls from this number up are left to libseccomp. */
enum { RANGED_CALLS = 512 };

/* The numbers of the calls that `profile` allows whatever their arguments, and names in no other rule. */
struct bit_set seccomp_ranges_select(const struct seccomp_profile *profile);

/* Writes the instructions that allow `calls`. Any other call goes on to the instructions that follow.
 * Calls have other numbers on other architectures, so a call of one of those kills the process. */
MUST_CHECK bool seccomp_ranges_write(int buffer, const struct bit_set *calls);
