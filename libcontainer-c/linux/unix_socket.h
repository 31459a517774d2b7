/* Unix sockets that have a name in the file system. */
#pragma once

#include "base/error.h"
#include "base/unix_message.h"

/* `path` is relative to `directory`, whose own path may be longer than a socket address can hold. unix_listen
 * and unix_connect return -1 on failure. */
int unix_listen(int directory, const char *path, int type, struct error *err);
int unix_connect(int directory, const char *path, struct error *err);

/* Connects to `path`, sends one message with a descriptor, and hangs up. */
MUST_CHECK bool unix_deliver(const char *path, const void *bytes, size_t length, int fd, struct error *err);
