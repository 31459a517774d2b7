/* The helper's end of its conversation with the runtime. */
#pragma once

#include "libcontainer-c/protocol/image.h"

MUST_CHECK bool channel_send(const struct image_message *message, struct error *err);

/* Hands over the job's result. `totals` may be NULL. */
MUST_CHECK bool channel_finish(struct bytes result, const struct unpack_totals *totals, struct error *err);

/* Call it as often as you like: it says something only ten times a second, and at the end. */
void channel_show_progress(uint64_t done, uint64_t total);

/* Opens a file in the directory that is being imported. Returns -1 on failure. */
int channel_open(const char *name, struct error *err);

/* Fails with the code by which the runtime knows to name the limit. */
bool fail_too_large(struct error *err);
