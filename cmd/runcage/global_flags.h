/* The flags that stand before the verb. runcage's own verbs take them after it as well. */
#pragma once

#include "cmd/runcage/runsc_flags.h"
#include "cmd/runcage/verb.h"

struct global_flags {
    struct runtime runtime;
    const char *log, *log_format, *rootless, *criu;
    struct runsc_words runsc;
    bool debug, version;
};

/* The table for a `struct global_flags`. */
const struct flag *global_flags_list(struct arena *arena);

/* Checks the flags, opens the log, and puts their meaning into `call`. It may be called again once more flags
 * have been parsed. */
MUST_CHECK bool global_flags_apply(struct global_flags *flags, const char *called_as, struct call *call,
                                   struct error *err);

/* Returns one table with a verb's flags and the global ones. `*size` comes in as the size of the verb's
 * values, and grows to make room for the global flags' values. */
const struct flag *global_flags_append(struct arena *arena, const struct flag *verbs_own, size_t *size);

/* Adds to `flags` what was parsed by the table from global_flags_append. `size` is that of the verb's own
 * values. */
MUST_CHECK bool global_flags_merge(struct global_flags *flags, const void *values, size_t size,
                                   struct error *err);
