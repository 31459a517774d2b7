/* Finds and replaces secrets in what leaves a sandbox, also where one is split between two reads. */
#pragma once

#include "libcontainer-c/warden/stream.h"
#include "spec/plan.h"

struct redactor {
    char *held; /* the end of what has come, while it could still turn out to be a secret */
    size_t length;
    size_t shown;     /* how much of `held` redactor_show_start has let out */
    bool has_matched; /* it has replaced a secret */
};

/* Gives the redactor its memory. Without this call, that comes from the arena of the first redactor_filter.
 */
void redactor_prepare(struct arena *arena, struct redactor *redactor);

/* Rewrites the last `fresh` bytes of the stream's buffer. With `at_end`, nothing is held back. */
void redactor_filter(struct arena *arena, struct redactor *redactor, granted_list secrets,
                     struct stream *stream, size_t fresh, bool at_end);

/* For a terminal that has gone quiet, whose last bytes are more likely an echo than a secret. It lets out
 * what is held, up to a quarter of the shortest secret. If a secret does follow, the rest of it is still
 * replaced. */
struct bytes redactor_show_start(struct redactor *redactor, granted_list secrets);

const char *redact_text(struct arena *arena, granted_list secrets, const char *text);
bool holds_secret(granted_list secrets, const char *bytes, size_t length);

/* Sets `*found` if the file holds a secret, and leaves the file's offset alone. Returns false if the file
 * cannot be read. */
MUST_CHECK bool file_find_secret(granted_list secrets, int fd, bool *found);
