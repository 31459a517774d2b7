/* The base that needs no image: a generated root with a copy of the public part of the host's /etc, and the
 * host's /usr mounted in it. */
#pragma once

#include "libcontainer-c/admission/admission.h"

/* The path of a root that matches the host as it is now, or NULL. It stays whole until the admission's
 * `base_lock` is closed. */
const char *host_base_prepare(struct admission *admission, struct error *err);

/* Adds /usr to an admitted plan, without those of runcage's own files that lie in it. */
MUST_CHECK bool host_base_add_mounts(struct admission *admission, struct error *err);
