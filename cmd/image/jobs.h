/* The image helper's jobs. Each but the first confines the process before it reads a stranger's bytes. */
#pragma once

#include "libcontainer-c/protocol/image.h"

MUST_CHECK bool job_log_in(struct arena *arena, const struct image_job *job, struct error *err);
MUST_CHECK bool job_fetch(struct arena *arena, const struct image_job *job, struct error *err);
MUST_CHECK bool job_read(struct arena *arena, const struct image_job *job, struct error *err);
MUST_CHECK bool job_unpack(struct arena *arena, const struct image_job *job, struct error *err);
