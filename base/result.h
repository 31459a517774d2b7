/* How one process tells another, over a pipe or a socket, whether a step succeeded. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Forks, with a pipe from the child to the parent. Each gets its own end in `*results`. */
MUST_CHECK pid_t result_fork(int *results, struct error *err);

/* `err` is read only if the step failed. Its message is sent, but not its code. */
bool result_send(int fd, bool ok, const struct error *err);

/* If the sender has died, the error names it as `sender`, and its code is EPIPE. */
MUST_CHECK bool result_receive(int fd, const char *sender, struct error *err);
