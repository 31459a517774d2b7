/* `env.plainValues`: the variables that pass under any name, because they have no room for a secret. */
#pragma once

#include "spec/enforce/rules.h"

bool is_plain_variable(struct enforcement *e, const char *name, const char *value);

/* One of those by which programs find a proxy. Engines copy them from the host. */
bool is_proxy_name(const char *name);
