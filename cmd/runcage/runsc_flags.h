/* runsc's global flags, for an engine that calls runcage in its place. */
#pragma once

#include "cmd/runcage/flags.h"
#include "libcontainer-c/runtime.h"

/* `flags`, which ends with an empty row, and runsc's. Their values go to the struct runsc_words at `offset`.
 */
const struct flag *with_runsc_flags(struct arena *arena, const struct flag *flags, size_t offset);

struct runsc_words {
    const char *platform, *network, *debug_log;
    const char *ignored;
    bool ignored_switch;
};

MUST_CHECK bool runsc_flags_read(const struct runsc_words *words, struct runsc_wishes *wishes,
                                 struct error *err);
