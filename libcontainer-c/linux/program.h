/* Starts helper programs such as runsc, with an empty environment and only the descriptors that the caller
 * names. */
#pragma once

#include "base/file.h"

#include <sys/types.h>

/* Makes `fds[N]` descriptor N, or closes that if `fds[N]` is -1, and closes all others. */
MUST_CHECK bool program_place_descriptors(const int *fds, size_t count, struct error *err);

/* Executes a program in a process that has just been forked. `fds[N]` becomes descriptor N, which is closed
 * if `fds[N]` is -1. `args` starts with the program's path and ends with NULL. */
_Noreturn void program_become(const char *const *args, const int *fds, size_t count);

/* Forks a child that calls program_become. Returns its pid, or -1. */
pid_t program_start(const char *const *args, const int *fds, size_t count, struct error *err);

/* Runs the program to its end, and returns its stdout in `answer`. If the program fails, the error quotes the
 * last line of its stderr. It is killed if it takes too long. */
MUST_CHECK bool program_ask(struct arena *arena, const char *const *args, int64_t timeout_ms,
                            struct bytes *answer, struct error *err);
