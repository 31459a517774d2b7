/* A message on a connected Unix socket, which can carry one descriptor. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

/* A descriptor of -1 means none. Both functions set errno on failure. */
MUST_CHECK bool unix_send(int socket, const void *bytes, size_t length, int fd);
ssize_t unix_receive(int socket, void *bytes, size_t length, int *fd);
