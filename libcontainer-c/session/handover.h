/* A verb whose work is another program's becomes that program, with its settings as the one argument. */
#pragma once

#include "libcontainer-c/state/runtime.h"

struct log_settings {
    const char *path; /* may be NULL */
    bool json, debug;
};

extern const struct schema runtime_schema, log_settings_schema;

/* Returns only on failure. */
MUST_CHECK bool handover_become(struct arena *arena, const char *helper, const struct schema *schema,
                                const void *settings, struct error *err);
