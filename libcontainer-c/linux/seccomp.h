/* Seccomp filters: compiled by libseccomp ahead of need, cached, and loaded with one system call. */
#pragma once

#include "spec/seccomp_profile.h"

struct filter {
    struct bytes program; /* classic BPF; empty for no filter */
    unsigned flags;
};

MUST_CHECK bool filter_prepare(struct arena *arena, const struct seccomp_profile *profile, const char *cache,
                               struct filter *filter, struct error *err);

/* For a filter that notifies, `*listener` becomes the descriptor to hand to its agent; else -1. */
MUST_CHECK bool filter_load(const struct filter *filter, int *listener, struct error *err);

/* Makes `call` fail with EPERM when its first argument is the int `first`. All else is judged as before, and
 * an empty filter allows it. The refusal does not check the ABI, so on the host's kernel it could be bypassed
 * and must not be relied on for security. */
void filter_add_refusal(struct arena *arena, struct filter *filter, int call, int first);

string_list seccomp_architectures(struct arena *arena);
const char *seccomp_library_version(struct arena *arena);
