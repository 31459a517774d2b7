/* Replaces secrets in a stream of output, also where one is split between two reads. */
#pragma once

#include "libcontainer-c/warden/stream.h"
#include "spec/plan.h"

struct redactor {
    char *held; /* the end of what has come, while it could still turn out to be a secret */
    size_t length;
};

/* Rewrites the last `fresh` bytes of the stream's buffer. With `at_end`, nothing is held back. */
void redactor_filter(struct arena *arena, struct redactor *redactor, granted_list secrets,
                     struct stream *stream, size_t fresh, bool at_end);
