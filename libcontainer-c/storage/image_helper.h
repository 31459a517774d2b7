/* Runs the image helper, and treats all that it says as hostile. */
#pragma once

#include "libcontainer-c/protocol/image.h"

#include <sys/types.h>

struct image_helper {
    pid_t pid; /* 0 for none */
    int channel, result;
    int directory;     /* borrowed: where IMAGE_OPEN may open files, or -1 */
    int spool;         /* borrowed: a file on the store's disk, or -1 */
    const char *label; /* what the progress bar calls the work; NULL for no bar */
};

#define OWNED_IMAGE_HELPER CLEANUP(image_helper_stop) struct image_helper

/* `spool` and `input` may be -1. An `input` that is a directory stays with the caller. */
MUST_CHECK bool image_helper_start(struct image_helper *helper, const struct image_job *job, int spool,
                                   int input, struct error *err);

/* Kills and reaps it. It accepts a zeroed one. */
void image_helper_stop(struct image_helper *helper);

/* Serves the helper until it says IMAGE_DONE. `totals` may be NULL. */
MUST_CHECK bool image_helper_await(struct image_helper *helper, struct unpack_totals *totals,
                                   struct error *err);
MUST_CHECK bool image_helper_result(struct arena *arena, const struct image_helper *helper,
                                    struct bytes *result, struct error *err);
