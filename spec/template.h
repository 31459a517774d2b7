/* The config that `runcage spec` writes, and that `once` starts from. */
#pragma once

#include "spec/config.h"

/* With `rootless`, a user namespace maps the given IDs to root. */
MUST_CHECK bool config_template(struct arena *arena, bool rootless, uint32_t uid, uint32_t gid,
                                struct config *config, struct error *err);
