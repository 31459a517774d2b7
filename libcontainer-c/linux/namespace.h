/* Namespaces: opening, making and joining them. */
#pragma once

#include "spec/config.h"

#include <sys/stat.h>
#include <sys/types.h>

/* Checks that the path is a namespace of this type. Failure is -1. */
int namespace_open(const char *path, enum namespace_type type, struct error *err);

/* Identifies the namespace of a process: a pid in digits, or "self". */
bool namespace_of(const char *process, enum namespace_type type, struct stat *identity);

MUST_CHECK bool namespace_make(enum namespace_type type, struct error *err);
MUST_CHECK bool namespace_join(int fd, enum namespace_type type, struct error *err);

/* Joins, all at once, those of a process's namespaces that are in `types` (a bit for each) and not ours. */
MUST_CHECK bool namespace_join_process(int pidfd, pid_t pid, unsigned types, struct error *err);

/* A caller that is not root enters the user namespace that owns it as well. */
MUST_CHECK bool namespace_join_network(int fd, struct error *err);

/* Calls `visit` inside a network namespace. The descriptors that it opens are the caller's. */
MUST_CHECK bool namespace_visit_network(int fd, bool (*visit)(void *context, struct error *err),
                                        void *context, struct error *err);

/* These two give a descriptor, or -1. The second takes the host's privilege: it makes a namespace with
 * loopback up, and leaves the caller where it was. */
int namespace_open_own_network(struct error *err);
int namespace_create_network(struct error *err);

/* In the caller's network namespace. */
MUST_CHECK bool loopback_bring_up(struct error *err);

/* For the time namespace that has just been made, before any process is in it. */
MUST_CHECK bool namespace_set_time_offsets(const struct config *config, struct error *err);
