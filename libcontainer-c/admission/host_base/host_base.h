/* The host base is the root that `once` uses when it is given no image: a generated directory tree, with a
 * copy of the public part of the host's /etc, and with the host's /usr mounted in it. */
#pragma once

#include "libcontainer-c/admission/admission.h"

/* Returns the path of a root that matches the host as it is now, or NULL on failure. That root is not removed
 * until the admission's `base_lock` is closed. */
const char *host_base_prepare(struct admission *admission, struct error *err);

/* Adds /usr to an admitted plan, without those of runcage's own files that lie in it. */
MUST_CHECK bool host_base_add_mounts(struct admission *admission, struct error *err);
