/* runsc's global flags, for an engine that calls runcage in its place. */
#pragma once

#include "cmd/runcage/flags.h"
#include "libcontainer-c/state/runtime.h"

/* Returns one table with `flags`, which ends with an empty row, and runsc's flags. The values of runsc's
 * flags go to the struct runsc_words at `offset`. */
const struct flag *with_runsc_flags(struct arena *arena, const struct flag *flags, size_t offset);

enum { FIXED_RUNSC_FLAGS = 9, FIXED_RUNSC_SWITCHES = 10 };

struct runsc_words {
    const char *platform, *network, *debug_log;
    struct maybe directfs;
    const char *fixed[FIXED_RUNSC_FLAGS];
    struct maybe fixed_switches[FIXED_RUNSC_SWITCHES];
};

MUST_CHECK bool runsc_flags_read(struct arena *arena, const struct runsc_words *words,
                                 struct runsc_wishes *wishes, struct error *err);
