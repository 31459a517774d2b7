/* The policy key `env.plainValues`. A variable is plain if its value has no room for a secret (a boolean, a
 * short number, a bare URL, a path in the sandbox) and its name does not suggest one. */
#pragma once

#include "spec/enforce/rules.h"

bool is_plain_variable(struct enforcement *e, const char *name, const char *value);

/* Whether programs find their proxy through this variable. Engines copy such variables from the host. */
bool is_proxy_name(const char *name);
