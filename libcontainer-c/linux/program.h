/* Other programs that the runtime starts: with no environment, and only the descriptors that it names. */
#pragma once

#include "base/file.h"

#include <sys/types.h>

/* For a process that has just been forked. `fds[N]` becomes its descriptor N, which is left closed for -1.
 * `args` starts with the program's path, and ends with NULL. */
_Noreturn void program_become(const char *const *args, const int *fds, size_t count);

/* Does that in a child. Failure is -1. */
pid_t program_start(const char *const *args, const int *fds, size_t count, struct error *err);

/* Runs it to its end, for what it writes to stdout. If it fails or takes too long, its last line on stderr
 * is in the error. */
MUST_CHECK bool program_ask(struct arena *arena, const char *const *args, int64_t patience_ms,
                            struct bytes *answer, struct error *err);
