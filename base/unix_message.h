/* A message on a connected Unix socket, which can carry one descriptor. */
#pragma once

#include "base/error.h"

#include <sys/socket.h>

/* Two connected sockets of this type, which close on exec. */
MUST_CHECK bool unix_pair(int type, int *ours, int *theirs, struct error *err);

/* A descriptor of -1 means none. unix_send and unix_receive set errno on failure. */
MUST_CHECK bool unix_send(int socket, const void *bytes, size_t length, int fd);
ssize_t unix_receive(int socket, void *bytes, size_t length, int *fd);
