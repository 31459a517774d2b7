/* What each of the helper's jobs is allowed to do. */
#pragma once

#include "base/confine.h"
#include "libcontainer-c/protocol/image.h"

/* A reader has only its descriptors, and a fetcher IP sockets as well. */
struct confinement reader_confinement(void);
struct confinement fetcher_confinement(void);

/* Makes the job's tree the root, and the process the root user of a user namespace that has no power over
 * anything else. */
MUST_CHECK bool unpacker_confine(const struct image_job *job, struct error *err);
