/* The output of `runcage features`. It is built from the tables that read a config, so it cannot drift from
 * what runcage accepts. */
#pragma once

#include "spec/json.h"

/* `architectures` are those that the seccomp library knows. */
struct bytes features_encode(struct arena *arena, string_list architectures, const char *libseccomp_version);
